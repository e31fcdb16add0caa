package sheaf

import sheaf.ffi.Settings
import java.io.File
import java.security.KeyStore
import java.security.cert.X509Certificate
import javax.net.ssl.TrustManagerFactory
import javax.net.ssl.X509TrustManager
import kotlin.time.Duration

/**
 * Where a device's keys and history are, what unlocks them, and how it reaches the relay.
 *
 * @param folder Registering makes it. Keep it out of backups, since two copies of a device revoke each other.
 * @param key 32 random bytes from the platform's keystore, which lock a new home and open it from then on. The array is
 * read when the home is opened, so it can be wiped after that.
 * @param passphrase In place of a key.
 * @param certificateRoots The authorities that may certify a relay whose invite has no fingerprint. By default they are
 * the platform's.
 * @param timeout How long the relay may stay silent: 20 seconds by default.
 * @param autoDownload Attachments of up to this many bytes are fetched as they arrive: 10 MiB by default.
 * @param wait How long opening and resuming wait for another process to let go of the home: 30 seconds by default.
 */
public class Home(
    public val folder: File,
    private val key: ByteArray? = null,
    private val passphrase: String? = null,
    private val certificateRoots: List<X509Certificate>? = null,
    private val timeout: Duration? = null,
    private val autoDownload: Long? = null,
    private val wait: Duration? = null,
) {
    init {
        require(autoDownload == null || autoDownload >= 0) { "autoDownload is negative" }
    }

    internal fun settings(): Settings = Settings(
        home = folder.path,
        key = key,
        passphrase = passphrase,
        certificateRoots = certificateRoots?.map { it.encoded } ?: platformRoots,
        timeoutMs = timeout?.let(::milliseconds),
        autoDownload = autoDownload?.toULong(),
        homeWaitMs = wait?.let(::milliseconds),
    )
}

private fun milliseconds(time: Duration): UInt {
    require(!time.isNegative()) { "a time is negative: $time" }
    return time.inWholeMilliseconds.coerceAtMost(UInt.MAX_VALUE.toLong()).toUInt()
}

/** On Android these follow the app's network security configuration, and on the JVM its trust store. */
private val platformRoots: List<ByteArray> by lazy {
    val factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm())
    factory.init(null as KeyStore?)
    factory.trustManagers.filterIsInstance<X509TrustManager>().flatMap {
        it.acceptedIssuers.asList()
    }.map { it.encoded }
}
