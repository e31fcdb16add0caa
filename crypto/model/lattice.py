"""The ring arithmetic of FIPS 203, written for reading: slow and not constant time."""

from hashlib import shake_128, shake_256

Q = 3329
Poly = list[int]


def _bitrev7(i: int) -> int:
    return int(f"{i:07b}"[::-1], 2)


_ZETA = [pow(17, _bitrev7(i), Q) for i in range(128)]
_GAMMA = [pow(17, 2 * _bitrev7(i) + 1, Q) for i in range(128)]


def add(*terms: Poly) -> Poly:
    return [sum(column) % Q for column in zip(*terms, strict=True)]


def sub(f: Poly, g: Poly) -> Poly:
    return [(a - b) % Q for a, b in zip(f, g, strict=True)]


def ntt(f: Poly) -> Poly:
    f, i = list(f), 1
    for span in (128, 64, 32, 16, 8, 4, 2):
        for start in range(0, 256, 2 * span):
            for j in range(start, start + span):
                t = _ZETA[i] * f[j + span]
                f[j], f[j + span] = (f[j] + t) % Q, (f[j] - t) % Q
            i += 1
    return f


def inverse_ntt(f: Poly) -> Poly:
    f, i = list(f), 127
    for span in (2, 4, 8, 16, 32, 64, 128):
        for start in range(0, 256, 2 * span):
            for j in range(start, start + span):
                f[j], f[j + span] = (f[j] + f[j + span]) % Q, _ZETA[i] * (f[j + span] - f[j]) % Q
            i -= 1
    return [c * pow(128, -1, Q) % Q for c in f]


def dot(fs: list[Poly], gs: list[Poly]) -> Poly:
    """Inner product of two vectors in the NTT domain."""
    out = [0] * 256
    for f, g in zip(fs, gs, strict=True):
        for i, gamma in enumerate(_GAMMA):
            a, b, c, d = f[2 * i], f[2 * i + 1], g[2 * i], g[2 * i + 1]
            out[2 * i] += a * c + b * d * gamma
            out[2 * i + 1] += a * d + b * c
    return [c % Q for c in out]


def encode(f: Poly, bits: int) -> bytes:
    return sum(c << (bits * i) for i, c in enumerate(f)).to_bytes(32 * bits, "little")


def decode(data: bytes, bits: int) -> list[Poly]:
    """Every polynomial packed in `data`."""
    word = int.from_bytes(data, "little")
    values = [(word >> at) & ((1 << bits) - 1) for at in range(0, 8 * len(data), bits)]
    return [values[at : at + 256] for at in range(0, len(values), 256)]


def compress(f: Poly, bits: int) -> bytes:
    return encode([((c << bits) + Q // 2) // Q % (1 << bits) for c in f], bits)


def decompress(data: bytes, bits: int) -> list[Poly]:
    return [[(c * Q + (1 << (bits - 1))) >> bits for c in f] for f in decode(data, bits)]


def uniform(seed: bytes, x: int, y: int) -> Poly:
    """SampleNTT(seed | x | y)."""
    stream = shake_128(seed + bytes([x, y])).digest(4 * 384)
    return [c for f in decode(stream, 12) for c in f if c < Q][:256]


def noise(seed: bytes, nonce: int, eta: int) -> Poly:
    """SamplePolyCBD(PRF(seed, nonce))."""
    halves = decode(shake_256(seed + bytes([nonce])).digest(64 * eta), eta)
    weights = [c.bit_count() for f in halves for c in f]
    return [(weights[2 * i] - weights[2 * i + 1]) % Q for i in range(256)]
