package sheaf

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.withContext
import sheaf.daemon.v1.RestoreRequest
import sheaf.daemon.v1.RestoreResponse
import java.io.InputStream
import java.io.OutputStream

/** Writes an archive of the history to [output], which stays open. After an exception, what it got is of no use. */
public suspend fun Client.backUpTo(output: OutputStream, passphrase: String, withoutFiles: Boolean = false): Unit =
    withContext(Dispatchers.IO) { backUp(passphrase, withoutFiles).collect { it.data.writeTo(output) } }

/**
 * Adds what an archive of the same account has to the history. [open] is called again if a suspension cuts the copying
 * short, and each stream is closed.
 */
public suspend fun Client.restoreFrom(passphrase: String, open: () -> InputStream): RestoreResponse {
    val first = RestoreRequest.newBuilder().setPassphrase(passphrase).build()
    return restore(first, pieces(open).map { RestoreRequest.newBuilder().setData(it).build() })
}

/** Writes all conversations, or only [group], to [output] as one JSON document, which is not encrypted. */
public suspend fun Client.exportTo(output: OutputStream, group: String = ""): Unit =
    withContext(Dispatchers.IO) { export(group).collect { it.data.writeTo(output) } }
