package sheaf

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import sheaf.daemon.v1.Message
import java.io.File
import java.nio.file.Files
import kotlin.test.assertEquals
import kotlin.test.fail
import kotlin.time.Duration.Companion.seconds

private val programs = File(System.getenv("SHEAF_BIN") ?: "../../target/debug")

/** The key of every home that a test locks. */
val KEY = ByteArray(32) { (it * 7 + 1).toByte() }

/** A test with a relay of its own. Its coroutines share one thread, as those of an app's main thread do. */
fun scenario(body: suspend World.() -> Unit): Unit = runBlocking {
    val folder = Files.createTempDirectory("sheaf").toRealPath().toFile()
    var world: World? = null
    try {
        withTimeout(120.seconds) {
            World(this, folder).also { world = it }.apply { startRelay() }.body()
            coroutineContext.cancelChildren()
        }
    } finally {
        world?.close()
        folder.deleteRecursively()
    }
}

/** Real relays, commands and bots on loopback, and the clients that talk to them. */
class World(scope: CoroutineScope, val folder: File) : CoroutineScope by scope {
    private val processes = mutableListOf<Process>()
    private val clients = mutableListOf<Client>()
    private var address = "127.0.0.1:0"
    private lateinit var relay: Process
    lateinit var invite: String

    /** Starts the relay, at its earlier address if it had one. */
    suspend fun startRelay(vararg environment: Pair<String, String>) {
        fun run(vararg arguments: String) =
            start("$programs/sheaf-relay", *arguments, "--data", "$folder/relay", environment = environment)
        relay = run("serve", "--listen", address)
        address = relay.line().removePrefix("listening on ").substringBefore(' ')
        invite = run("invite", "--uses", "100").output().trim()
    }

    suspend fun killRelay() = relay.kill()

    suspend fun signalRelay(signal: String) {
        start("sh", "-c", "kill -$signal ${relay.pid()}").output()
    }

    fun home(name: String) = Home(File(folder, name), KEY)

    suspend fun open(home: Home): Client = Client.open(home).also { clients += it }

    suspend fun user(name: String, home: Home = home(name)): Client = open(home).apply { init(name, invite) }

    /** Alice and Bob, in a group that Alice has founded and Bob has accepted. */
    suspend fun pair(): Triple<Client, Client, String> {
        val (alice, bob) = user("alice") to user("bob")
        val group = alice.createGroup("Climbing", listOf("bob")).group
        bob.sync()
        bob.acceptGroup(group)
        return Triple(alice, bob, group)
    }

    fun command(name: String, vararg arguments: String): Process =
        start("$programs/sheaf", "--home", "$folder/$name", *arguments)

    /** Runs the command line on a home. */
    suspend fun sheaf(name: String, vararg arguments: String): String = command(name, *arguments).output()

    suspend fun bot(name: String) {
        assertEquals("$name is listening", start("$programs/examples/echo", "$folder/$name", name, invite).line())
    }

    /** Runs [OtherProcess] on a home, in a further JVM. */
    fun app(name: String, vararg arguments: String, options: List<String> = emptyList()): Process {
        val inherited = listOf("java.class.path", "jna.library.path").map { "-D$it=${System.getProperty(it)}" }
        val java = listOf(jdk("java"), "-XX:TieredStopAtLevel=1") + inherited + options
        return start(*java.toTypedArray(), OtherProcess::class.java.name, "$folder/$name", *arguments)
    }

    fun start(vararg command: String, environment: Array<out Pair<String, String>> = emptyArray()): Process {
        val builder = ProcessBuilder(*command)
        builder.environment()["SHEAF_KEYRING"] = "off"
        builder.environment().putAll(environment)
        return builder.start().also { processes += it }
    }

    suspend fun close() {
        processes.forEach { it.kill() }
        clients.forEach { it.close() }
    }
}

fun jdk(program: String) = "${System.getProperty("java.home")}/bin/$program"

/** Unlike a read that blocks, this ends with the test's time. */
suspend fun Process.line(): String {
    val line = StringBuilder()
    while (true) {
        until { inputStream.available() > 0 || !isAlive }
        val byte = inputStream.read()
        if (byte < 0) fail("it ended with: ${errors()}")
        if (byte == '\n'.code) return line.toString()
        line.append(byte.toChar())
    }
}

suspend fun Process.output(): String {
    until { !isAlive }
    assertEquals(0, exitValue(), errors())
    return inputStream.reader().readText()
}

fun Process.errors(): String = errorStream.reader().readText()

suspend fun Process.kill() {
    withContext(Dispatchers.IO) { destroyForcibly().waitFor() }
}

suspend fun until(condition: suspend () -> Boolean) {
    while (!condition()) delay(10)
}

suspend fun Client.history(group: String): List<Message> = listMessages(group, limit = 1000).messagesList

suspend fun Client.texts(group: String): List<String> = history(group).map { it.text }
