import sheaf.Client
import sheaf.Home
import sheaf.RefusedException
import sheaf.messageOrNull
import java.io.File

suspend fun main(args: Array<String>) {
    require(args.size == 3) { "usage: echo HOME NAME INVITE" }
    val (home, name, invite) = args
    val client = Client.open(Home(File(home)))
    client.init(name, invite)
    println("$name is listening")

    // The home remembers how far this reader has come.
    client.handleEvents(reader = "echo") { event ->
        val message = event.messageOrNull
        if (message != null && !message.own && message.text.isNotEmpty() && !message.hasReplyTo()) {
            try {
                // After a crash the last event comes again, and the key keeps it to one answer.
                client.sendMessage(message.group, message.text, replyTo = message.id, idempotencyKey = message.id)
            } catch (refused: RefusedException) {
                System.err.println("cannot answer: ${refused.message}")
            }
        }
    }
}
