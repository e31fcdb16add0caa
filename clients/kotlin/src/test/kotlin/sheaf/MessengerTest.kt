package sheaf

import com.google.protobuf.ByteString
import java.io.ByteArrayOutputStream
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals

class MessengerTest {
    @Test
    fun `the list, the timeline and search show a profile, and an archive keeps the history`() = scenario {
        val (alice, bob, group) = pair()
        alice.updateProfile(displayName = "Alice Adams")
        val state = mapOf("grade" to ByteString.copyFromUtf8("6a"))
        alice.updateGroup(group, state = state)
        val sent = alice.sendMessage(group, "Vom Gipfel").id
        until { bob.history(group).lastOrNull()?.displayName == "Alice Adams" }

        val row = bob.listConversations().conversationsList.single()
        assertEquals(Triple(1L, state, sent), Triple(row.group.unread, row.group.stateMap, row.lastMessage.id))
        assertEquals(sent, bob.getTimeline(group, firstUnread = true).firstUnread)
        assertEquals(listOf("Alice Adams"), bob.searchMessages(query = "GIPFEL").messagesList.map { it.displayName })

        assertContains(ByteArrayOutputStream().also { bob.exportTo(it) }.toString(), "Vom Gipfel")
        val archive = ByteArrayOutputStream().also { bob.backUpTo(it, "long enough") }.toByteArray()
        val recovered = open(home("recovered"))
        recovered.init("bob", invite, bob.getRecoveryPhrase().recoveryPhrase)
        assertEquals(1L, recovered.restoreFrom("long enough") { archive.inputStream() }.messages)
        assertEquals(listOf("Vom Gipfel"), recovered.texts(group))
    }
}
