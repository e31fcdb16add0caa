"""Writes the generated code: the message types from daemon.proto, and `_sync` from `_async`.

With --check it writes nothing, and fails if the code in the tree is stale.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
SOURCE = PROJECT / "src"
PROTO = PROJECT.parents[1] / "proto"
TOOLS = Path(sys.executable).parent

BLOCKING = {
    r"\basync (def|for|with)\b": r"\1",
    r"\bawait ": "",
    r"\bAwaitable\[(\w+)\]": r"\1",
    r"\b__a(enter|exit|iter|next)__\b": r"__\1__",
    r"\bAsync(Generator|Iterator)\b": r"\1",
    r"\bStopAsyncIteration\b": "StopIteration",
    r"\baclosing\b": "closing",
    r"\b_io_async\b": "_io_sync",
}


def write_messages(out: Path) -> None:
    plugin = f"--plugin=protoc-gen-mypy={TOOLS / 'protoc-gen-mypy'}"
    options = [f"--proto_path={PROTO}", plugin, f"--python_out={out}", f"--mypy_out=quiet:{out}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, "sheaf/daemon/v1/daemon.proto"], check=True)


def write_blocking(out: Path) -> None:
    folder = out / "sheaf/_sync"
    folder.mkdir()
    for source in (SOURCE / "sheaf/_async").glob("*.py"):
        text = source.read_text("utf-8")
        for pattern, replacement in BLOCKING.items():
            text = re.sub(pattern, replacement, text)
        header = f"# Written by `make generate` from ../_async/{source.name}. Do not edit.\n"
        (folder / source.name).write_text(header + text, "utf-8")
    for command in (["check", "--fix-only", "--select=F401,I"], ["format"]):
        subprocess.run(
            [TOOLS / "ruff", *command, "--quiet", "--config=pyproject.toml", folder], cwd=PROJECT, check=True
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        write_messages(out)
        write_blocking(out)
        wanted = {SOURCE / path.relative_to(out): path.read_bytes() for path in out.rglob("*.py*")}
    left_over = set((SOURCE / "sheaf/_sync").glob("*.py")) - wanted.keys()
    changed = {path for path, content in wanted.items() if not path.exists() or path.read_bytes() != content}
    if "--check" in sys.argv and (stale := sorted(left_over | changed)):
        sys.exit(f"stale, so run `make generate`: {', '.join(str(path.relative_to(PROJECT)) for path in stale)}")
    for path in left_over:
        path.unlink()
    for path in changed:
        path.write_bytes(wanted[path])


if __name__ == "__main__":
    main()
