package sheaf

import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.runBlocking
import java.io.File

/** What tests run in a process of its own: `HOME COMMAND ARGUMENT...`. */
object OtherProcess {
    @JvmStatic
    fun main(arguments: Array<String>): Unit = runBlocking {
        val home = Home(File(arguments[0]), KEY)
        when (arguments[1]) {
            "register" -> Client.open(home).use { println(it.init(arguments[2], arguments[3]).profile.name) }
            "catch-up" -> println(Client.catchUp(home).notificationsList.map { it.message.text })
            "answer-until" -> answer(Client.open(home), stuckAt = arguments[2])
            else -> error("there is no command ${arguments[1]}")
        }
    }

    /** Answers each message. After answering [stuckAt], it waits to be killed before that event counts as handled. */
    suspend fun answer(client: Client, stuckAt: String? = null) = client.handleEvents("answers") { event ->
        val message = event.messageOrNull?.takeUnless { it.own } ?: return@handleEvents
        client.sendMessage(message.group, "re: ${message.text}", idempotencyKey = message.id)
        if (message.text == stuckAt) {
            println("stuck")
            awaitCancellation()
        }
    }
}
