package sheaf

import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import sheaf.daemon.v1.CatchUpResponse
import sheaf.daemon.v1.Reason
import java.io.File
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.hours

private val CatchUpResponse.texts get() = notificationsList.map { it.messageOrNull?.text }

class PushTest {
    @Test
    fun `each message is shown once, unless it is read, own, deleted or from a blocked account`() = scenario {
        val (alice, bob, group) = pair()
        val mallory = user("mallory")
        alice.addMembers(group, listOf("mallory"))
        mallory.sync()
        alice.sendMessage(group, "read")
        bob.sync()
        bob.markRead(group)
        bob.sendMessage(group, "own")
        bob.setBlocked("mallory", true)
        bob.close()
        mallory.sendMessage(group, "blocked")
        mallory.createGroup("Spam", listOf("bob"))
        alice.deleteMessage(group, alice.sendMessage(group, "deleted").id)
        listOf("one", "two", "three").forEach { alice.sendMessage(group, it) }

        val first = Client.catchUp(home("bob"), limit = 2)
        assertEquals(listOf("one", "two") to true, first.texts to first.more)
        assertNull(first.behindOrNull)
        with(first.getNotifications(0)) {
            assertEquals(listOf("Climbing", "alice", null), listOf(title, message.sender, invitedByOrNull))
        }
        val second = Client.catchUp(home("bob"))
        assertEquals(listOf("three") to false, second.texts to second.more)
        assertEquals(emptyList(), Client.catchUp(home("bob")).texts)

        val direct = alice.openDirect("bob").group
        alice.sendMessage(direct, "hello")
        val invited = Client.catchUp(home("bob"))
        assertEquals(listOf(null, "hello"), invited.texts)
        assertTrue(invited.notificationsList.all { it.group == direct && it.direct && it.invitedBy == "alice" })
    }

    @Test
    fun `a long history that has been read does not hide what is new`() = scenario {
        val (alice, bob, group) = pair()
        List(1_100) { launch { bob.sendMessage(group, "own") } }.joinAll()
        alice.sendMessage(group, "new")
        assertEquals(listOf("new"), bob.catchUp(timeoutMs = 60_000).texts)
    }

    @Test
    fun `a silent relay ends it in time, with what had arrived`() = scenario {
        val (alice, bob, group) = pair()
        alice.sendMessage(group, "arrived")
        bob.sync()
        bob.close()
        signalRelay("STOP")
        // Without the limit it would wait for the hour.
        val late = Client.catchUp(Home(File(folder, "bob"), KEY, timeout = 1.hours), timeoutMs = 300)
        assertEquals(listOf("arrived") to Reason.REASON_OFFLINE, late.texts to late.behindOrNull)
    }

    @Test
    fun `it is refused while the app has the home, and takes nothing then`() = scenario {
        val (alice, bob, group) = pair()
        alice.sendMessage(group, "hello")
        assertFailsWith<RefusedException.InUse> { Client.catchUp(home("bob"), timeoutMs = 1_000) }
        assertFailsWith<RefusedException.Limit> { bob.catchUp(timeoutMs = 60_001) }
        assertFailsWith<RefusedException.Limit> { bob.catchUp(limit = -1) }
        assertEquals(listOf("hello"), bob.catchUp().texts)
        assertFailsWith<RefusedException.NotRegistered> { Client.catchUp(home("nobody")) }
        assertFalse(File(folder, "nobody").exists())
    }
}
