package sheaf

import com.google.protobuf.MessageLite
import com.google.protobuf.Parser
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.catch
import kotlinx.coroutines.flow.firstOrNull
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.map
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import sheaf.daemon.v1.CatchUpRequest
import sheaf.daemon.v1.CatchUpResponse
import sheaf.daemon.v1.Event
import sheaf.daemon.v1.Refusal
import sheaf.ffi.Device
import sheaf.ffi.Failure
import sheaf.ffi.Requests
import sheaf.ffi.Step
import kotlin.coroutines.ContinuationInterceptor

/**
 * One device of one account, inside this process. Any thread may use it, and no call blocks one.
 *
 * Calls that change one group take effect in the order in which they start, so there is no need to wait for one before
 * making the next. A cancelled call may still take effect.
 */
public class Client private constructor(private val device: Device) : Calls() {
    /**
     * The stored events after a cursor, and then new ones as they happen. The flow carries on across [suspend] and
     * [resume], and ends with [close].
     *
     * @param group Only this group's events, and those about the connection.
     * @param fromNow Start after the last stored event.
     */
    public fun events(after: Long = 0, group: String = "", fromNow: Boolean = false): Flow<Event> =
        readEvents(group, after, follow = true, fromNow = fromNow).map { it.event }.untilClosed()

    /**
     * Gives [handle] each event that the reader of this name has not handled, in this run of the app or an earlier one,
     * until [close]. An event counts as handled once [handle] returns. After an exception or a kill it comes again.
     *
     * This is no flow, because a buffer in a flow would count events as handled before they are.
     *
     * @param fromNow A new reader starts after the last stored event, and not at the beginning.
     */
    public suspend fun handleEvents(reader: String, fromNow: Boolean = false, handle: suspend (Event) -> Unit) {
        var handled: Long? = null
        try {
            readEvents(follow = true, fromNow = fromNow, reader = reader).map { it.event }.collect { event ->
                handle(event)
                // An event that is not stored repeats a cursor, and the first event has the reader's own.
                if (event.cursor > (handled ?: event.cursor)) advanceReader(reader, event.cursor)
                handled = event.cursor
            }
        } catch (refused: RefusedException.Stopping) {
            if (!closed) throw refused
        }
    }

    /** Disconnects, and lets go of the home for other processes. Calls and flows wait until [resume]. */
    public suspend fun suspend(): Unit = awaiting { device.suspend() }

    /** Takes the home again. If that fails, the client stays suspended. */
    public suspend fun resume(): Unit = awaiting { device.resume() }

    /** Ends all calls and lets go of the home, also in a coroutine that is cancelled. What is queued stays queued. */
    public suspend fun close() {
        closed = true
        withContext(NonCancellable) { awaiting { device.shutDown() } }
    }

    @Volatile
    private var closed = false

    private fun <T> Flow<T>.untilClosed(): Flow<T> = catch { if (it !is RefusedException.Stopping || !closed) throw it }

    override fun <R> call(method: String, responses: Parser<R>, first: MessageLite, rest: Flow<MessageLite>): Flow<R> =
        flow {
            coroutineScope {
                ensureActive()
                // Nothing has suspended yet, so calls take their places in the order in which they start.
                translating { device.call(method, first.toByteArray()) }.use { call ->
                    var feeder: Job? = null
                    while (true) {
                        when (val step = awaiting { call.next() }) {
                            is Step.Response -> emit(responses.parseFrom(step.encoded))
                            is Step.Requests -> {
                                feeder?.cancel()
                                feeder = launch { feed(step.requests, rest) }
                                feeder.invokeOnCompletion { step.destroy() }
                            }
                            is Step.End -> break
                        }
                    }
                    feeder?.cancel()
                }
            }
        }

    /** Opening a client, and what needs none. */
    public companion object {
        /** Opens a home, which needs no relay. A new one is registered with [init] or [joinLink]. */
        public suspend fun open(home: Home): Client {
            var opened: Client? = null
            try {
                // Loading the library and the platform's certificates reads files.
                return withContext(Dispatchers.IO) {
                    Client(translating { Device.open(home.settings()) }).also { opened = it }
                }
            } catch (cancelled: CancellationException) {
                opened?.close()
                throw cancelled
            }
        }

        /**
         * Opens a home, [catches up][Calls.catchUp] and closes it, for a process that a push has woken.
         *
         * @throws RefusedException.InUse if another client has had the home for half of the time.
         */
        public suspend fun catchUp(home: Home, timeoutMs: Int = 0, limit: Int = 0): CatchUpResponse =
            withContext(Dispatchers.IO) {
                val request = CatchUpRequest.newBuilder().setTimeoutMs(timeoutMs).setLimit(limit).build()
                CatchUpResponse.parseFrom(translating { sheaf.ffi.catchUp(home.settings(), request.toByteArray()) })
            }
    }
}

/** Runs [block], and closes the client however that ends. */
public suspend inline fun <T> Client.use(block: (Client) -> T): T = try {
    block(this)
} finally {
    close()
}

private suspend fun feed(sink: Requests, requests: Flow<MessageLite>) {
    val unwanted = requests.firstOrNull { !awaiting { sink.send(it.toByteArray()) } }
    if (unwanted == null) sink.finish()
}

/** Without a dispatcher, as in `suspend fun main`, the app would go on in a thread of the library and hold that up. */
private suspend fun <T> awaiting(work: suspend () -> T): T = translating {
    when (currentCoroutineContext()[ContinuationInterceptor]) {
        null, Dispatchers.Unconfined -> withContext(Dispatchers.Default) { work() }
        else -> work()
    }
}

private inline fun <T> translating(work: () -> T): T = try {
    work()
} catch (failure: Failure.Refused) {
    throw refused(failure.text, Refusal.parseFrom(failure.refusal))
} catch (failure: Failure.Internal) {
    throw SheafException(failure.text)
}
