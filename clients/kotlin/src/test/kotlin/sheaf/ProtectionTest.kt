package sheaf

import java.io.File
import java.security.KeyStore
import java.security.cert.X509Certificate
import java.util.Base64
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

class ProtectionTest {
    @Test
    fun `a home opens with its key and with nothing else`() = scenario {
        val alice = user("alice")
        assertFailsWith<RefusedException.Invalid> { alice.setPassphrase(remove = true) }
        assertFailsWith<RefusedException.Invalid> { open(home("new")).init("new", invite, passphrase = "secret") }
        alice.close()
        user("bob", Home(File(folder, "bob"))).close()

        suspend fun refusal(name: String, key: ByteArray? = null, passphrase: String? = null): String =
            assertFailsWith<RefusedException.HomeKey> { open(Home(File(folder, name), key, passphrase)) }.message!!
        assertEquals("the home's key is wrong", refusal("alice", KEY.reversedArray()))
        assertContains(refusal("alice"), "is needed")
        assertContains(refusal("alice", passphrase = "secret"), "is needed")
        assertContains(refusal("alice", KEY.copyOf(16)), "has 16 bytes, and must have 32")
        assertContains(refusal("bob", KEY), "the home is not locked")
        assertFailsWith<RefusedException.Invalid> { open(Home(File(folder, "alice"), KEY, "both")) }
        val command = command("alice", "whoami")
        until { !command.isAlive }
        assertContains(command.errors(), "the home's key is needed")
        assertEquals("alice", open(home("alice")).getStatus().profile.name)
    }

    @Test
    fun `a relay's certificate is checked against the platform's roots, or against the app's`() = scenario {
        val store = File(folder, "relay.p12")
        val keytool = "-genkeypair -alias relay -keyalg EC -dname CN=relay -ext san=ip:127.0.0.1 -storepass secret"
        start(jdk("keytool"), *keytool.split(' ').toTypedArray(), "-keystore", store.path).output()
        val keys = KeyStore.getInstance(store, "secret".toCharArray())
        val certificate = keys.getCertificate("relay") as X509Certificate
        fun pem(kind: String, der: ByteArray) = File(folder, kind).apply {
            writeText("-----BEGIN $kind-----\n${Base64.getMimeEncoder().encodeToString(der)}\n-----END $kind-----\n")
        }.path
        killRelay()
        startRelay(
            "SHEAF_RELAY_TLS_CERTIFICATE" to pem("CERTIFICATE", certificate.encoded),
            "SHEAF_RELAY_TLS_KEY" to pem("PRIVATE KEY", keys.getKey("relay", "secret".toCharArray()).encoded),
        )

        val untrusted = assertFailsWith<RefusedException.Offline> { user("alice") }
        assertContains(untrusted.message.orEmpty(), "no authority that this system trusts")
        val bob = user("bob", Home(File(folder, "bob"), certificateRoots = listOf(certificate)))
        assertEquals(1, bob.listDevices().devicesCount)
        val platform = listOf("-Djavax.net.ssl.trustStore=$store", "-Djavax.net.ssl.trustStorePassword=secret")
        assertEquals("carol", app("carol", "register", "carol", invite, options = platform).line())
    }
}
