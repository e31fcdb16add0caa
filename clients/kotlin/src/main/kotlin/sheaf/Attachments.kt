package sheaf

import com.google.protobuf.ByteString
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.emitAll
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.withContext
import sheaf.daemon.v1.Progress
import sheaf.daemon.v1.SendAttachmentRequest
import sheaf.daemon.v1.SendAttachmentResponse
import sheaf.daemon.v1.SendMessageRequest
import java.io.File
import java.io.InputStream
import java.io.OutputStream

private const val PIECE_BYTES = 64 shl 10

/** Sends a message with [file], under that file's name. */
public suspend fun Client.sendFile(
    group: String,
    file: File,
    text: String = "",
    mediaType: String = "",
    replyTo: String? = null,
    idempotencyKey: String = "",
): SendAttachmentResponse =
    sendFile(group, file.name, text, mediaType, replyTo, idempotencyKey, file.length()) { file.inputStream() }

/**
 * Sends a message with the bytes that [open] gives, such as those of an Android content URI. If reading fails, nothing
 * is sent. [open] is called again if a suspension cuts the copying short, and each stream is closed.
 *
 * @param size With it, a file that is too large is refused before it is read.
 */
public suspend fun Client.sendFile(
    group: String,
    name: String,
    text: String = "",
    mediaType: String = "",
    replyTo: String? = null,
    idempotencyKey: String = "",
    size: Long? = null,
    open: () -> InputStream,
): SendAttachmentResponse {
    val message = SendMessageRequest.newBuilder().setGroup(group).setText(text).setIdempotencyKey(idempotencyKey)
    if (replyTo != null) message.setReplyTo(replyTo)
    val first = SendAttachmentRequest.newBuilder().setMessage(message).setName(name).setMediaType(mediaType)
    if (size != null) first.setSize(size)
    val data = pieces(open).map { SendAttachmentRequest.newBuilder().setData(it).build() }
    val rest = flow {
        emitAll(data)
        emit(SendAttachmentRequest.newBuilder().setLast(true).build())
    }
    return sendAttachment(first.build(), rest)
}

/** Opens the stream each time that it is collected, and closes it. */
internal fun pieces(open: () -> InputStream): Flow<ByteString> = flow {
    open().use { stream ->
        val buffer = ByteArray(PIECE_BYTES)
        for (count in generateSequence { stream.read(buffer).takeIf { it >= 0 } }) {
            emit(ByteString.copyFrom(buffer, 0, count))
        }
    }
}.flowOn(Dispatchers.IO)

/**
 * Writes a message's file to [output], which stays open. The file is fetched and checked as a whole first.
 *
 * @param onProgress Follows the download, on a thread of [Dispatchers.IO].
 */
public suspend fun Client.readFile(
    group: String,
    message: String,
    output: OutputStream,
    onProgress: (Progress) -> Unit = {},
): Unit = withContext(Dispatchers.IO) {
    readAttachment(group, message).collect { piece ->
        piece.progressOrNull?.let(onProgress)
        piece.dataOrNull?.writeTo(output)
    }
}
