"""Write known-answer vectors: `python vectors.py FOLDER [SEED]`.

Every byte string is hex. Long outputs are given as their SHA3-256, in fields that end in `_sha3`.
"""

import json
import random
import sys
from hashlib import sha3_256
from pathlib import Path

from schemes import LEVELS, Hybrid, KyberMkem

# Recipients per block. The sizes straddle the 4 and 8 lanes of the vector back ends.
SHAPES = [[1], [2], [3, 5], [9, 1, 4], [17]]


def digest(data: bytes) -> str:
    return sha3_256(data).hexdigest()


def mkem_case(rng: random.Random, level: int, count: int) -> dict[str, object]:
    rho, m, seeds = rng.randbytes(32), rng.randbytes(32), [rng.randbytes(32) for _ in range(count)]
    mkem = KyberMkem(level, rho)
    keys = [mkem.keygen(seed) for seed in seeds]
    secret, shared, shares = mkem.encaps([key.public for key in keys], m)
    assert all(mkem.decaps(key, shared, share) == secret for key, share in zip(keys, shares, strict=True))
    recipients = [
        {"seed": seed.hex(), "public_sha3": digest(key.public), "share_sha3": digest(share)}
        for seed, key, share in zip(seeds, keys, shares, strict=True)
    ]
    return {
        "level": level,
        "rho": rho.hex(),
        "m": m.hex(),
        "key": secret.hex(),
        "shared_sha3": digest(shared),
        "recipients": recipients,
    }


def combiner_case(rng: random.Random, level: int, count: int) -> dict[str, object]:
    realm, seed, seeds = (
        f"realm-{rng.randrange(999)}.example",
        rng.randbytes(32),
        [rng.randbytes(32) for _ in range(count)],
    )
    hybrid = Hybrid(level, realm)
    keys = [hybrid.keygen("combiner", s) for s in seeds]
    secret, shared, shares = hybrid.combined_encaps([key.public for key in keys], seed)
    assert all(hybrid.combined_decaps(key, shared, share) == secret for key, share in zip(keys, shares, strict=True))
    recipients = [
        {"seed": s.hex(), "public_sha3": digest(key.public), "share_sha3": digest(share)}
        for s, key, share in zip(seeds, keys, shares, strict=True)
    ]
    return {
        "level": level,
        "realm": realm,
        "seed": seed.hex(),
        "key": secret.hex(),
        "shared_sha3": digest(shared),
        "recipients": recipients,
    }


def mmpke_case(rng: random.Random, level: int, shape: list[int], scheme: str) -> dict[str, object]:
    realm, seed, aad = f"realm-{rng.randrange(999)}.example", rng.randbytes(32), rng.randbytes(rng.choice([0, 32, 45]))
    hybrid = Hybrid(level, realm)
    usage, sizes = {"optimized": ("optimized", [32]), "generic": ("combiner", [0, 32, 200])}[scheme]
    encrypt, decrypt = getattr(hybrid, f"{scheme}_encrypt"), getattr(hybrid, f"{scheme}_decrypt")
    plan = [(rng.randbytes(rng.choice(sizes)), [rng.randbytes(32) for _ in range(n)]) for n in shape]
    keys = {s: hybrid.keygen(usage, s) for _, seeds in plan for s in seeds}
    individuals = iter(encrypt([(m, [keys[s].public for s in seeds]) for m, seeds in plan], aad, seed))
    blocks = []
    for message, seeds in plan:
        recipients = []
        for s in seeds:
            individual = next(individuals)
            assert decrypt(keys[s], individual, aad) == message
            recipients.append(
                {
                    "seed": s.hex(),
                    "public_sha3": digest(keys[s].public),
                    "individual_size": len(individual),
                    "individual_sha3": digest(individual),
                }
            )
        blocks.append({"message": message.hex(), "recipients": recipients})
    return {"level": level, "realm": realm, "seed": seed.hex(), "aad": aad.hex(), "blocks": blocks}


def main(folder: str, seed: str = "sheaf") -> None:
    rng, grid = random.Random(seed), [(level, shape) for level in LEVELS for shape in SHAPES]
    files = {
        "mkem": [mkem_case(rng, level, sum(shape)) for level, shape in grid],
        "combiner": [combiner_case(rng, level, sum(shape)) for level, shape in grid],
        "mmpke-generic": [mmpke_case(rng, level, shape, "generic") for level, shape in grid],
        "mmpke-optimized": [mmpke_case(rng, level, shape, "optimized") for level, shape in grid],
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, cases in files.items():
        Path(folder, f"{name}.json").write_text(json.dumps(cases, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
