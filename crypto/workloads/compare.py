#!/usr/bin/env python3
"""Sets the back ends for WebAssembly and NEON beside the portable one.

usage: compare.py wasm [LAUNCHER...] | arm

wasm  Times a build with SIMD and one without under Node.js. Fails if the mKEM misses its target.
      A launcher runs them in a browser instead, whose clock is too coarse for more than that target.
arm   Counts instructions under qemu. Fails if a secret changes which code or memory is touched.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
ROUNDS = 9
MILLISECONDS = 25
TARGET = 2.0
TARGETED = ("mKEM from key bytes", "mKEM, prepared keys")
AS_FOR_BROWSERS = [f"--config={HERE.parents[1] / 'sdk/web/config.toml'}", "--profile=web"]
# A page reaches V8's optimising compiler once the code is hot. This starts with it.
NODE = ["node", "--no-liftoff", str(HERE.parent / "wasi.mjs")]
# One without the SHA-3 extension and one with it.
CPUS = ("cortex-a76", "max,sve=off")
# No workload calls libcrux, and optimising it would take half of the build.
WITHOUT_LIBCRUX = [f"--config=profile.dist.package.libcrux-ml-{it}.opt-level=0" for it in ("kem", "dsa")]


@dataclass(frozen=True)
class Operation:
    """A line of what `sheaf-workloads` prints."""

    name: str
    kind: str
    items: int
    microseconds: float


@dataclass(frozen=True)
class Trace:
    """A line of what the plugin prints."""

    instructions: int
    blocks: int
    accesses: int


def build(package: str, *options: str, **variables: str) -> str:
    """Builds a package, and gives the path of its program or library."""
    command = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics", "-p", package, *options]
    built = subprocess.run(command, cwd=HERE, env=os.environ | variables, stdout=subprocess.PIPE, check=True)
    # The last line only says that the build has finished.
    return str(json.loads(built.stdout.splitlines()[-2])["filenames"][0])


def run(launcher: list[str], backend: str, milliseconds: int, secret: int) -> tuple[list[Operation], str]:
    """Runs the workloads, and gives their results and stderr."""
    command = [*launcher, str(milliseconds), str(secret)]
    done = subprocess.run(command, env=os.environ | {"SHEAF_BACKEND": backend}, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    if done.returncode or lines[:1] != [backend]:
        sys.exit(f"FAILED: the workloads did not run on {backend}:\n{done.stdout}{done.stderr}")
    fields = (line.split("\t") for line in lines[1:])
    return [Operation(name, kind, int(items), float(time)) for name, kind, items, time in fields], done.stderr


def wasm(browser: list[str]) -> bool:
    flags = {"portable": "", "simd128": "-C target-feature=+simd128"}
    rounds: dict[str, list[list[Operation]]] = {backend: [] for backend in flags}
    with tempfile.TemporaryDirectory() as folder:
        for backend, flag in flags.items():
            program = build("sheaf-workloads", *AS_FOR_BROWSERS, "--target=wasm32-wasip1", RUSTFLAGS=flag)
            shutil.copy(program, f"{folder}/{backend}")
        for _ in range(ROUNDS):
            for backend in flags:
                launcher = [*(browser or NODE), f"{folder}/{backend}"]
                rounds[backend].append(run(launcher, backend, MILLISECONDS, 0)[0])

    print(f"{f'µs for each item, medians of {ROUNDS} rounds':<40}{'portable':>10}{'simd128':>10}{'ratio':>8}")
    met = True
    for at, operation in enumerate(rounds["portable"][0]):
        if operation.kind == "Planted" or (browser and operation.name not in TARGETED):
            continue
        without, simd = ([it[at].microseconds / operation.items for it in rounds[backend]] for backend in flags)
        ratio = median(a / b for a, b in zip(without, simd, strict=True))
        verdict = ""
        if operation.name in TARGETED:
            met &= ratio >= TARGET
            verdict = f"  {TARGET}x {'met' if ratio >= TARGET else 'MISSED'}"
        print(f"{operation.name:<40}{median(without):>10.2f}{median(simd):>10.2f}{ratio:>7.2f}x{verdict}")
    return met


def trace(launcher: list[str], backend: str, secret: int) -> list[tuple[Operation, Trace]]:
    operations, report = run(launcher, backend, 0, secret)
    # Every other line is about the time between two operations.
    traces = [Trace(*map(int, line.split())) for line in report.splitlines()[1::2]]
    return list(zip(operations, traces, strict=True))


def leaks(first: list[tuple[Operation, Trace]], second: list[tuple[Operation, Trace]]) -> list[str]:
    """What is wrong with two runs that had different secrets."""
    faults, planted = [], {}
    for (operation, one), (_, other) in zip(first, second, strict=True):
        leak = "branch" if one.blocks != other.blocks else "index" if one.accesses != other.accesses else None
        if operation.kind == "Planted":
            planted[operation.name] = leak
        elif operation.kind == "Secret" and leak:
            faults.append(f"a secret steers a {leak} in {operation.name!r}")
    if planted != {"branch": "branch", "index": "index"}:
        faults.append(f"the planted leaks were not both caught: {planted}")
    return faults


def arm() -> bool:
    plugin = build("sheaf-qemu-plugin", "--profile=dist")
    program = build(
        "sheaf-workloads",
        "--profile=dist",
        "--target=aarch64-unknown-linux-gnu",
        f"--config={HERE.parent / 'cross.toml'}",
        *WITHOUT_LIBCRUX,
    )
    clean = True
    for cpu in CPUS:
        qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu, "-plugin", plugin, program]
        portable, neon = trace(qemu, "portable", 0), trace(qemu, "neon", 0)
        print(f"{f'Instructions for each item, {cpu}':<40}{'portable':>10}{'neon':>10}{'ratio':>8}")
        for (operation, without), (_, vector) in zip(portable, neon, strict=True):
            if operation.kind != "Planted":
                counts = "".join(f"{it.instructions // operation.items:>10,}" for it in (without, vector))
                print(f"{operation.name:<40}{counts}{without.instructions / vector.instructions:>7.2f}x")
        faults = leaks(neon, trace(qemu, "neon", 1))
        print(*[f"FAILED: {it}" for it in faults] or ["neon: both planted leaks caught, none in the library"], sep="\n")
        clean &= not faults
    return clean


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["wasm", *launcher]:
            sys.exit(not wasm(launcher))
        case ["arm"]:
            sys.exit(not arm())
        case _:
            sys.exit(__doc__)
