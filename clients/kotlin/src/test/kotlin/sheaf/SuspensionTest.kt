package sheaf

import com.google.protobuf.ByteString
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.mapNotNull
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import org.junit.jupiter.api.condition.EnabledOnOs
import org.junit.jupiter.api.condition.OS
import sheaf.daemon.v1.SendAttachmentRequest
import java.io.ByteArrayOutputStream
import java.io.File
import java.nio.file.Files
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertTrue
import kotlin.time.Duration

class SuspensionTest {
    @Test
    @EnabledOnOs(OS.LINUX)
    fun `a suspended client has no file of its home and no socket open`() = scenario {
        fun descriptors() = File("/proc/self/fd").listFiles().orEmpty()
            .mapNotNull { runCatching { Files.readSymbolicLink(it.toPath()).toString() }.getOrNull() }
        val alice = open(home("alice"))
        val before = descriptors().toSet()
        fun held() = (descriptors() - before).filter { it.startsWith("socket:") || it.startsWith("$folder/alice") }
        alice.init("alice", invite)
        val heard = mutableListOf<Long>()
        launch { alice.events().collect { heard += it.cursor } }
        until { heard.isNotEmpty() }
        assertTrue(held().any { it.startsWith("socket:") } && "$folder/alice/home.db" in held(), "${held()}")
        alice.suspend()
        assertEquals(emptyList(), held().filterNot { it.startsWith("socket:") })
        until { held().isEmpty() }
    }

    @Test
    fun `flows and calls carry on after another process has used the home`() = scenario {
        val (alice, bob, group) = pair()
        val (heard, handled) = mutableListOf<String>() to mutableListOf<String>()
        launch { alice.events().mapNotNull { it.messageOrNull?.text }.toList(heard) }
        launch { alice.handleEvents("app") { if (it.hasMessage()) handled += it.message.text } }
        bob.sendMessage(group, "awake")
        until { "awake" in heard && "awake" in handled }

        alice.suspend()
        val waiting = List(3) { async { alice.sendMessage(group, "waited $it") } }
        bob.sendMessage(group, "pushed")
        assertEquals("[awake, pushed]", app("alice", "catch-up").output().trim())
        bob.sendMessage(group, "missed")
        assertFalse(waiting.any { it.isCompleted })
        alice.resume()
        waiting.awaitAll()

        val all = listOf("awake", "pushed", "missed", "waited 0", "waited 1", "waited 2")
        until { all.last() in heard && all.last() in handled }
        assertEquals(all to all, heard to handled)
        assertEquals(listOf("missed"), alice.catchUp().notificationsList.map { it.message.text })
    }

    @Test
    fun `sends keep their order and happen once, whenever the app is suspended`() = scenario {
        val (alice, bob, group) = pair()
        val sending = launch {
            repeat(400) {
                launch { alice.sendMessage(group, "message $it") }
                delay(2)
            }
        }
        while (sending.isActive) {
            delay(Random.nextLong(60))
            alice.suspend()
            delay(Random.nextLong(20))
            alice.resume()
        }
        listOf(alice, bob).forEach { it.sync() }
        assertEquals(List(400) { "message $it" }, bob.texts(group))
    }

    @Test
    fun `a file that is on its way in either direction carries on`() = scenario {
        val alice = user("alice")
        val bob = user("bob", Home(File(folder, "bob"), autoDownload = 0))
        val group = alice.createGroup("Climbing", listOf("bob")).group
        val (bytes, halfway) = Random.nextBytes(400_000) to CompletableDeferred<Unit>()
        val pieces = flow {
            emit(SendAttachmentRequest.newBuilder().setData(ByteString.copyFrom(bytes)).build())
            if (halfway.complete(Unit)) awaitCancellation()
            emit(SendAttachmentRequest.newBuilder().setLast(true).build())
        }
        val sent = async { alice.sendAttachment(upload(group, "file"), pieces) }
        val behind = async { alice.sendMessage(group, "behind") }
        halfway.await()
        alice.suspend()
        alice.resume()
        behind.await()
        bob.sync()
        assertEquals(listOf("file", "behind"), bob.texts(group))

        signalRelay("STOP")
        val copy = ByteArrayOutputStream()
        val reading = launch { bob.readFile(group, sent.await().id, copy) }
        // The file is made before its first piece is asked for.
        until { !File(folder, "bob/files").list().isNullOrEmpty() }
        bob.suspend()
        signalRelay("CONT")
        bob.resume()
        reading.join()
        assertContentEquals(bytes, copy.toByteArray())
    }

    @Test
    fun `a link is given up, and a home without an account can be suspended too`() = scenario {
        val (alice, phone) = user("alice") to open(home("phone"))
        val ended = assertFailsWith<RefusedException.Link> { alice.offerLink().collect { alice.suspend() } }
        assertContains(ended.message.orEmpty(), "given up")
        phone.suspend()
        val registering = async { phone.init("bob", invite) }
        delay(100)
        assertFalse(File(folder, "phone").exists())
        phone.resume()
        assertEquals("bob", registering.await().profile.name)
    }

    @Test
    fun `resuming waits for the home, and the last wish counts`() = scenario {
        val hasty = user("alice", Home(File(folder, "alice"), KEY, wait = Duration.ZERO))
        hasty.suspend()
        val patient = open(home("alice"))
        assertFailsWith<RefusedException.InUse> { hasty.resume() }
        listOf(launch { patient.suspend() }, launch { patient.resume() }, launch { patient.suspend() }).joinAll()
        hasty.resume()

        val resuming = launch { patient.resume() }
        delay(1_500)
        assertTrue(resuming.isActive)
        hasty.close()
        resuming.join()
        patient.sync()

        patient.suspend()
        val waiting = async { assertFailsWith<RefusedException.Stopping> { patient.sync() } }
        patient.close()
        waiting.await()
        assertFailsWith<RefusedException.Stopping> { patient.resume() }
    }
}
