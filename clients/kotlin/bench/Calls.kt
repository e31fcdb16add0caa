// Makes the calls of `sheaf-load calls`, whose driver.rs says what it reads and prints.
package bench

import kotlinx.coroutines.flow.collect
import kotlinx.coroutines.flow.fold
import sheaf.Client
import sheaf.Home
import sheaf.sendFile
import java.io.File

private const val LABEL = "bench"
private val FILE = ByteArray(1 shl 20)

suspend fun main(args: Array<String>) {
    val opening = System.nanoTime()
    val client = Client.open(Home(File(args[0])))
    answer(opening, null)
    for (line in generateSequence(::readlnOrNull)) {
        val words = line.split('\t')
        answer(System.nanoTime(), client.make(words[0], words.drop(1)))
    }
    client.close()
}

private fun answer(start: Long, result: Any?) {
    val micros = (System.nanoTime() - start) / 1000
    println("$micros\t${if (result is String || result is Number) result else ""}")
}

private suspend fun Client.make(call: String, w: List<String>): Any? = when (call) {
    "get-status" -> getStatus().cursor
    "sync" -> sync()
    "list-groups" -> listGroups().collect()
    "resolve-group" -> resolveGroup(w[0]).group.id
    "get-group" -> getGroup(w[0]).collect()
    "list-messages" -> listMessages(w[0]).messagesCount
    "send-message" -> sendMessage(w[0], w[1]).id
    "edit-message" -> editMessage(w[0], w[1], w[2])
    "get-message" -> getMessage(w[0], w[1]).message.text
    "react" -> react(w[0], w[1], w[2])
    "mark-read" -> markRead(w[0])
    "set-typing" -> setTyping(w[0], true)
    "delete-message" -> deleteMessage(w[0], w[1])
    "send-attachment" -> sendFile(w[0], LABEL) { FILE.inputStream() }.id
    "read-attachment" -> readAttachment(w[0], w[1]).fold(0) { bytes, piece -> bytes + piece.data.size() }
    "update-group" -> updateGroup(w[0], description = w[1])
    "add-members" -> addMembers(w[0], w.drop(1))
    "set-admin" -> setAdmin(w[0], w.drop(1), true)
    "remove-members" -> removeMembers(w[0], w.drop(1))
    "set-policy" -> setPolicy(w[0], w[1].toBoolean())
    "rotate-keys" -> rotateKeys(w[0])
    "export-secret" -> exportSecret(w[0], LABEL)
    "create-group" -> createGroup(w[0], w.drop(1)).group
    "leave-group" -> leaveGroup(w[0])
    "open-direct" -> openDirect(w[0])
    "accept-group" -> acceptGroup(w[0])
    "decline-group" -> declineGroup(w[0])
    "read-events" -> readEvents(after = w[0].toLong(), reader = LABEL).collect()
    "advance-reader" -> advanceReader(LABEL, w[0].toLong())
    "list-readers" -> listReaders()
    "forget-reader" -> forgetReader(LABEL)
    "list-contacts" -> listContacts(w[0]).getContacts(0).account
    "distrust-contact" -> distrustContact(w[0], w[1])
    "trust-contact" -> trustContact(w[0], w[1])
    "set-blocked" -> setBlocked(w[0], w[1].toBoolean())
    "list-blocked" -> listBlocked()
    "list-devices" -> listDevices()
    "set-push-token" -> setPushToken()
    "get-recovery-phrase" -> getRecoveryPhrase()
    else -> error("there is no call $call")
}
