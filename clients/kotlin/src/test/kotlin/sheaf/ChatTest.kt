package sheaf

import kotlinx.coroutines.async
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.mapNotNull
import kotlinx.coroutines.flow.produceIn
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import sheaf.daemon.v1.GroupStatus
import sheaf.daemon.v1.Reason
import java.io.ByteArrayOutputStream
import java.io.File
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals

class ChatTest {
    @Test
    fun `a device chats with a command-line user and a bot, and files go both ways`() = scenario {
        val alice = user("alice")
        sheaf("carol", "init", "carol", invite)
        bot("echo")
        val group = alice.createGroup("Climbing", listOf("carol", "echo")).group
        val heard = alice.events().mapNotNull { it.messageOrNull }

        val text = "\uFEFFGrüße, 你好 👩‍👩‍👧‍👦"
        val question = alice.sendMessage(group, text).id
        val answer = heard.first { it.replyToOrNull == question }
        assertEquals("echo" to text, answer.sender to answer.text)

        val route = File(folder, "route.gpx").apply { writeBytes(Random.nextBytes(3_000_001)) }
        val sent = alice.sendFile(group, route, mediaType = "application/gpx+xml")
        sheaf("carol", "save", group, sent.id, "$folder/saved")
        assertContentEquals(route.readBytes(), File(folder, "saved").readBytes())
        assertContains(sheaf("carol", "show", group, sent.id), "route.gpx")

        sheaf("carol", "send", group, "and back", "--file", "$folder/saved")
        val back = heard.first { it.sender == "carol" }
        val copy = ByteArrayOutputStream().also { alice.readFile(group, back.id, it) }
        assertEquals("and back" to "saved", back.text to back.attachment.name)
        assertContentEquals(route.readBytes(), copy.toByteArray())
    }

    @Test
    fun `a linked device has the history and the app's key, and goes on chatting`() = scenario {
        val (alice, bob, group) = pair()
        bob.sendMessage(group, "before")
        alice.sync()
        val phone = open(home("phone"))
        val offer = alice.offerLink().produceIn(this)
        val join = phone.joinLink(offer.receive().link).produceIn(this)
        val code = offer.receive().code
        assertEquals(code, join.receive().code)
        listOf(alice, phone).forEach { it.confirmLink(code, matches = true) }
        assertEquals(offer.receive().linked, join.receive().linked.device)

        phone.close()
        val reopened = open(home("phone"))
        until { reopened.listGroups().toList().any { it.group.status == GroupStatus.GROUP_STATUS_ACTIVE } }
        reopened.sendMessage(group, "after")
        until { "after" in bob.texts(group) }
        assertEquals(listOf("before", "after"), reopened.texts(group))

        // What one device has sent or read is no news on the other.
        val seen = bob.sendMessage(group, "seen").id
        bob.sendMessage(group, "unseen")
        reopened.sync()
        reopened.markRead(group, seen)
        reopened.sync()
        assertEquals(listOf("unseen"), alice.catchUp().notificationsList.map { it.message.text })
    }

    @Test
    fun `nothing is lost across a reopening and a restart of the relay`() = scenario {
        val (alice, bob, group) = pair()
        val heard = mutableListOf<String>()
        val listening = async { bob.events().mapNotNull { it.messageOrNull?.text }.toList(heard) }
        alice.sendMessage(group, "one")
        killRelay()
        assertEquals(Reason.REASON_OFFLINE, alice.sendMessage(group, "two").queuedOrNull?.reason)
        alice.close()
        startRelay()
        val reopened = open(home("alice"))
        reopened.sendMessage(group, "three")
        bob.sync()
        assertEquals(listOf("one", "two", "three"), bob.texts(group))
        assertEquals(bob.texts(group), reopened.texts(group))
        until { "three" in heard }
        bob.close()
        assertEquals(listOf("one", "two", "three"), listening.await())
    }

    @Test
    fun `a process that is killed answers each message once`() = scenario {
        val (alice, bob, group) = pair()
        alice.close()
        val questions = List(10) { "question $it" }
        questions.forEach { bob.sendMessage(group, it) }
        val app = app("alice", "answer-until", questions[4])
        assertEquals("stuck", app.line())
        app.kill()

        val reopened = open(home("alice"))
        assertEquals(questions[4], reopened.readEvents(reader = "answers").first().event.message.text)
        launch { OtherProcess.answer(reopened) }
        until { "re: ${questions.last()}" in bob.texts(group) }
        assertEquals(questions + questions.map { "re: $it" }, bob.texts(group))
    }
}
