"""An executable form of docs/crypto.md. All randomness is an argument; `None` is a rejection.

It fixes every byte for valid input. It neither checks keys nor runs in constant time.
"""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha3_256, shake_256

from Crypto.Cipher import AES
from Crypto.Hash import KMAC256
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

import lattice as lat
from lattice import Poly

# level: (k, eta1, du, dv)
LEVELS = {512: (2, 3, 10, 4), 768: (3, 2, 10, 4), 1024: (4, 2, 11, 5)}
BASE_POINT = bytes([9]) + bytes(31)
Block = tuple[bytes, list[bytes]]  # one message and the public keys that get it


def tagged(label: str, *parts: bytes) -> bytes:
    tag = b"sheaf/1/" + label.encode()
    return bytes([len(tag)]) + tag + b"".join(parts)


def h(label: str, *parts: bytes) -> bytes:
    return sha3_256(tagged(label, *parts)).digest()


def xof(label: str, size: int, *parts: bytes) -> bytes:
    return shake_256(tagged(label, *parts)).digest(size)


def kdf(key: bytes, label: str, context: bytes = b"", size: int = 32) -> bytes:
    return KMAC256.new(key=key, data=context, mac_len=size, custom=b"sheaf/1/" + label.encode()).digest()


def seal(key: bytes, message: bytes, aad: bytes) -> bytes:
    cipher = AES.new(key, AES.MODE_GCM, nonce=bytes(12))
    cipher.update(aad)
    return b"".join(cipher.encrypt_and_digest(message))


def unseal(key: bytes, sealed: bytes, aad: bytes) -> bytes | None:
    cipher = AES.new(key, AES.MODE_GCM, nonce=bytes(12))
    cipher.update(aad)
    try:
        return cipher.decrypt_and_verify(sealed[:-16], sealed[-16:])
    except ValueError:
        return None


def x25519(scalar: bytes, point: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(scalar).exchange(X25519PublicKey.from_public_bytes(point))


def agree(scalar: bytes, ephemeral: bytes) -> bytes | None:
    """X25519 with a point from a ciphertext, which nobody has checked."""
    try:
        return x25519(scalar, ephemeral)
    except ValueError:  # a point of small order
        return None


@dataclass(frozen=True)
class LatticeKey:
    public: bytes
    secret: list[Poly]
    side: int  # which half of the public key `secret` opens


class KyberMkem:
    def __init__(self, level: int, rho: bytes) -> None:
        self.k, self.eta1, self.du, self.dv = LEVELS[level]
        self.rho = rho
        self.public_size = 384 * self.k + 32
        self.shared_size = 64 * self.du * self.k
        self.share_size = 64 * self.dv + 1

    @cached_property
    def matrix(self) -> list[list[Poly]]:
        return [[lat.uniform(self.rho, j, i) for j in range(self.k)] for i in range(self.k)]

    def _offset(self, pair_seed: bytes) -> list[Poly]:
        return [lat.uniform(pair_seed, 0, i) for i in range(self.k)]

    def keygen(self, seed: bytes) -> LatticeKey:
        coins = xof("mkem-keygen", 65, bytes([self.k]), self.rho, seed)
        return self.keygen_from_parts(coins[:32], coins[32:64], coins[64] & 1)

    def keygen_from_parts(self, noise_seed: bytes, pair_seed: bytes, side: int) -> LatticeKey:
        small = [lat.ntt(lat.noise(noise_seed, n, self.eta1)) for n in range(2 * self.k)]
        s, e = small[: self.k], small[self.k :]
        left = [lat.add(lat.dot(row, s), error) for row, error in zip(self.matrix, e, strict=True)]
        if side:
            left = [lat.sub(t, d) for t, d in zip(left, self._offset(pair_seed), strict=True)]
        return LatticeKey(b"".join(lat.encode(t, 12) for t in left) + pair_seed, s, side)

    def _shared(self, m: bytes) -> tuple[bytes, list[list[Poly]]]:
        coins, k = sha3_256(m).digest(), self.k
        rs = [[lat.ntt(lat.noise(coins, run * k + i, self.eta1)) for i in range(k)] for run in (0, 1)]
        out = b""
        for run, r in enumerate(rs):
            for i, column in enumerate(zip(*self.matrix, strict=True)):
                u = lat.add(lat.inverse_ntt(lat.dot(list(column), r)), lat.noise(coins, (2 + run) * k + i, 2))
                out += lat.compress(u, self.du)
        return out, rs

    def _share(self, public: bytes, m: bytes, rs: list[list[Poly]]) -> bytes:
        digest = sha3_256(public + m).digest()
        swap, coins = digest[0] & 1, bytes([digest[0] & 0xFE]) + digest[1:]
        left = lat.decode(public[:-32], 12)
        halves = [left, [lat.add(t, d) for t, d in zip(left, self._offset(public[-32:]), strict=True)]]
        (mu,) = lat.decompress(m, 1)
        out = b""
        for run, r in enumerate(rs):
            v = lat.add(lat.inverse_ntt(lat.dot(halves[run ^ swap], r)), lat.noise(coins, run, 2), mu)
            out += lat.compress(v, self.dv)
        return out + bytes([swap])

    def encaps(self, publics: list[bytes], m: bytes) -> tuple[bytes, bytes, list[bytes]]:
        """The key, the part that every recipient needs, and each recipient's share."""
        shared, rs = self._shared(m)
        return shake_256(m).digest(32), shared, [self._share(public, m, rs) for public in publics]

    def decaps(self, key: LatticeKey, shared: bytes, share: bytes) -> bytes | None:
        run = key.side ^ (share[-1] & 1)
        u = lat.decompress(shared, self.du)[run * self.k : (run + 1) * self.k]
        v = lat.decompress(share[:-1], self.dv)[run]
        m = lat.compress(lat.sub(v, lat.inverse_ntt(lat.dot(key.secret, [lat.ntt(p) for p in u]))), 1)
        secret, shared_again, (share_again,) = self.encaps([key.public], m)
        return secret if (shared_again, share_again) == (shared, share) else None


def dh_encaps(points: list[bytes], y: bytes, m: bytes) -> tuple[bytes, bytes, list[bytes]]:
    big_y = x25519(y, BASE_POINT)
    shares = [seal(h("dh-mkem-wrap", x25519(y, point), big_y, point), m, b"") for point in points]
    return h("dh-mkem-key", m, big_y), big_y, shares


def dh_decaps(x: bytes, big_y: bytes, share: bytes) -> bytes | None:
    z = agree(x, big_y)
    m = z and unseal(h("dh-mkem-wrap", z, big_y, x25519(x, BASE_POINT)), share, b"")
    return m and h("dh-mkem-key", m, big_y)


@dataclass(frozen=True)
class HybridKey:
    public: bytes
    lattice: LatticeKey
    x: bytes


class Hybrid:
    """The combiner and both mmPKEs. A key pair serves one of them only, named by `usage`."""

    def __init__(self, level: int, realm: str) -> None:
        self.kyber = KyberMkem(level, h("realm", realm.encode()))

    def keygen(self, usage: str, seed: bytes) -> HybridKey:
        coins = xof(f"{usage}-keygen", 64, seed)
        lattice = self.kyber.keygen(coins[:32])
        return HybridKey(lattice.public + x25519(coins[32:], BASE_POINT), lattice, coins[32:])

    def combined_encaps(self, publics: list[bytes], seed: bytes) -> tuple[bytes, bytes, list[bytes]]:
        coins = xof("combiner-coins", 96, seed)
        k1, shared1, shares1 = self.kyber.encaps([p[:-32] for p in publics], coins[:32])
        k2, shared2, shares2 = dh_encaps([p[-32:] for p in publics], coins[32:64], coins[64:])
        return kdf(k1 + k2, "combiner"), shared1 + shared2, [a + b for a, b in zip(shares1, shares2, strict=True)]

    def combined_decaps(self, key: HybridKey, shared: bytes, share: bytes) -> bytes | None:
        k1 = self.kyber.decaps(key.lattice, shared[:-32], share[:-48])
        k2 = dh_decaps(key.x, shared[-32:], share[-48:])
        return k1 and k2 and kdf(k1 + k2, "combiner")

    def generic_encrypt(self, blocks: list[Block], aad: bytes, seed: bytes) -> list[bytes]:
        """Each recipient's individual ciphertext, as extraction gives it."""
        out = []
        for b, (message, publics) in enumerate(blocks):
            key, shared, shares = self.combined_encaps(publics, xof("generic-coins", 32, seed, b.to_bytes(4, "big")))
            body = seal(key, message, aad)
            out += [shared + share + body for share in shares]
        return out

    def generic_decrypt(self, key: HybridKey, individual: bytes, aad: bytes) -> bytes | None:
        a = self.kyber.shared_size + 32
        b = a + self.kyber.share_size + 48
        dem_key = self.combined_decaps(key, individual[:a], individual[a:b])
        return dem_key and unseal(dem_key, individual[b:], aad)

    def optimized_encrypt(self, blocks: list[Block], aad: bytes, seed: bytes) -> list[bytes]:
        """Each recipient's individual ciphertext, as extraction gives it."""
        coins = xof("optimized-coins", 32 * (1 + len(blocks)), seed)
        y = coins[:32]
        out: list[bytes] = []
        big_y = x25519(y, BASE_POINT)
        for b, (message, publics) in enumerate(blocks, 1):
            k, shared, shares = self.kyber.encaps([p[:-32] for p in publics], coins[32 * b : 32 * b + 32])
            for public, share in zip(publics, shares, strict=True):
                index, point = len(out).to_bytes(4, "big"), public[-32:]
                dem_key = h("optimized-key", h("optimized-dh", x25519(y, point), big_y, point, index), k)
                out.append(index + big_y + shared + share + seal(dem_key, message, aad))
        return out

    def optimized_decrypt(self, key: HybridKey, individual: bytes, aad: bytes) -> bytes | None:
        a = 36 + self.kyber.shared_size
        b = a + self.kyber.share_size
        index, big_y = individual[:4], individual[4:36]
        k, z = self.kyber.decaps(key.lattice, individual[36:a], individual[a:b]), agree(key.x, big_y)
        if k is None or z is None:
            return None
        return unseal(h("optimized-key", h("optimized-dh", z, big_y, key.public[-32:], index), k), individual[b:], aad)
