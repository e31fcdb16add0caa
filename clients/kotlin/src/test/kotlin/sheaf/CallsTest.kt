package sheaf

import com.google.protobuf.ByteString
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.flow.collect
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.produceIn
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import sheaf.daemon.v1.Custom
import sheaf.daemon.v1.Reason
import sheaf.daemon.v1.SendAttachmentRequest
import sheaf.daemon.v1.SendMessageRequest
import java.io.File
import java.io.FileNotFoundException
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse

fun upload(group: String, text: String): SendAttachmentRequest = SendAttachmentRequest.newBuilder()
    .setMessage(SendMessageRequest.newBuilder().setGroup(group).setText(text))
    .setName("file")
    .build()

class CallsTest {
    @Test
    fun `calls that do not wait for each other keep their order, also behind a file`() = scenario {
        val (alice, bob, group) = pair()
        val texts = List(600) { "message $it" }
        texts.mapIndexed { index, text ->
            async {
                when (index % 200) {
                    7 -> alice.sendFile(group, "file", text) { ByteArray(500_000).inputStream() }
                    8 -> alice.sendMessage(group.uppercase(), text)
                    else -> alice.sendMessage(group, text)
                }
            }
        }.awaitAll()
        bob.sync()
        assertEquals(texts, bob.texts(group))
    }

    @Test
    fun `an app without a dispatcher never runs in a thread of the library`() = scenario {
        val (alice, _, group) = pair()
        withContext(Dispatchers.Unconfined) {
            repeat(10) {
                alice.sendMessage(group, "hello")
                assertFalse(Thread.currentThread().stackTrace.any { it.className.startsWith("com.sun.jna") })
            }
        }
    }

    @Test
    fun `an upload that is cancelled or cannot be read sends nothing and holds up nothing`() = scenario {
        val (alice, _, group) = pair()
        val reading = CompletableDeferred<Unit>()
        val stalled = flow<SendAttachmentRequest> {
            reading.complete(Unit)
            awaitCancellation()
        }
        val upload = launch { alice.sendAttachment(upload(group, "cancelled"), stalled) }
        val behind = async { alice.sendMessage(group, "behind") }
        reading.await()
        upload.cancelAndJoin()
        behind.await()
        assertFailsWith<FileNotFoundException> { alice.sendFile(group, File(folder, "missing")) }
        alice.sendMessage(group, "last")
        assertEquals(listOf("behind", "last"), alice.texts(group))
    }

    @Test
    fun `cancelling a flow ends its call in the library`() = scenario {
        val alice = user("alice")
        val offer = alice.offerLink().produceIn(this)
        val phone = open(home("phone"))
        val link = offer.receive().link
        val joining = async { assertFailsWith<RefusedException.Link> { phone.joinLink(link).collect() } }
        offer.receive()
        offer.cancel()
        joining.await()
        assertEquals(1, alice.listDevices().devicesCount)
    }

    @Test
    fun `an idempotency key makes one message, and is refused for another`() = scenario {
        val (alice, _, group) = pair()
        val poll = Custom.newBuilder().setContentType("example.org/poll").setData(ByteString.copyFromUtf8("?")).build()
        val first = alice.sendMessage(group, "once", custom = poll, idempotencyKey = "key").id
        assertEquals(first, alice.sendMessage(group, "once", custom = poll, idempotencyKey = "key").id)
        val reused = assertFailsWith<RefusedException.KeyReused> {
            alice.sendMessage(group, "other", idempotencyKey = "key")
        }
        assertEquals(first, reused.refusal.messageIdOrNull)
        assertEquals(listOf(poll), alice.history(group).map { it.customOrNull })
    }

    @Test
    fun `each refusal has its class, its reason and its words`() = scenario {
        assertFailsWith<RefusedException.NotRegistered> { open(home("nobody")).listGroups().first() }
        assertFailsWith<RefusedException.Invalid> { open(Home(File(""))) }
        val (alice, bob, group) = pair()
        val refused = assertFailsWith<RefusedException.NotAdmin> { bob.updateGroup(group, title = "Mine") }
        assertEquals(Reason.REASON_NOT_ADMIN, refused.reason)
        assertContains(refused.message.orEmpty(), "only an admin")
        assertFailsWith<RefusedException.Invalid> { alice.sendMessage("no id", "text") }
        assertFailsWith<RefusedException.Limit> { alice.sendMessage(group, "x".repeat(300_000)) }
        assertFailsWith<RefusedException.Limit> { alice.sendFile(group, "huge", size = 1L shl 40) { error("read") } }
        val absent = assertFailsWith<RefusedException> { alice.call("Fly", Custom.parser(), upload("", "")).first() }
        assertEquals("there is no method \"Fly\"", absent.message)

        alice.createGroup("Climbing")
        val ambiguous = assertFailsWith<RefusedException.AmbiguousGroup> { alice.resolveGroup("Climbing") }
        assertEquals(2, ambiguous.refusal.candidatesCount)
        alice.close()
        assertContains(assertFailsWith<RefusedException.Stopping> { alice.sync() }.message.orEmpty(), "stopping")
    }
}
