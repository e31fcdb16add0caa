"""Writes the generated code: the types of daemon.proto and admin.proto, `_async/api.py`, and `_sync` from `_async`.

With --check it writes nothing, and fails if the code in the tree is stale.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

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

API = '''# Written by `make generate` from daemon.proto. Do not edit.
"""The calls of daemon.proto, with their generated types."""

from collections.abc import AsyncGenerator

from ..daemon.v1 import daemon_pb2 as pb
from .session import Session


class Api:
    """Every call of daemon.proto that takes one request. That file describes them."""

    def __init__(self, session: Session) -> None:
        self._session = session
'''
UNARY = """
    async def {name}(self, request: pb.{request}) -> pb.{response}:
        return await self._session.call(request, pb.{response})
"""
STREAM = """
    def {name}(self, request: pb.{request}) -> AsyncGenerator[pb.{response}, None]:
        return self._session.stream(request, pb.{response})
"""


def write_messages(out: Path) -> None:
    plugins = [f"--plugin={name}={TOOLS / name}" for name in ("protoc-gen-mypy", "protoc-gen-mypy_grpc")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTO}", *plugins]
    protoc += [f"--python_out={out}", f"--mypy_out=quiet:{out}"]
    subprocess.run(
        [*protoc, f"--descriptor_set_out={out / 'daemon.binpb'}", "sheaf/daemon/v1/daemon.proto"], check=True
    )
    stubs = [f"--grpc_python_out={out}", f"--mypy_grpc_out=quiet:{out}"]
    subprocess.run([*protoc, *stubs, "sheaf/admin/v1/admin.proto"], check=True)


def write_api(out: Path) -> None:
    text = API
    for call in FileDescriptorSet.FromString((out / "daemon.binpb").read_bytes()).file[0].service[0].method:
        if not call.client_streaming:
            name = re.sub(r"\B([A-Z])", r"_\1", call.name).lower()
            request, response = (it.rpartition(".")[2] for it in (call.input_type, call.output_type))
            text += (STREAM if call.server_streaming else UNARY).format(name=name, request=request, response=response)
    (out / "sheaf/_async").mkdir()
    (out / "sheaf/_async/api.py").write_text(text, "utf-8")


def write_blocking(out: Path) -> None:
    folder = out / "sheaf/_sync"
    folder.mkdir()
    # The fresh api.py comes last, and so replaces the one in the tree.
    for source in [*(SOURCE / "sheaf/_async").glob("*.py"), out / "sheaf/_async/api.py"]:
        text = source.read_text("utf-8")
        for pattern, replacement in BLOCKING.items():
            text = re.sub(pattern, replacement, text)
        header = f"# Written by `make generate` from ../_async/{source.name}. Do not edit.\n"
        (folder / source.name).write_text(header + text, "utf-8")
    for command in (["check", "--fix-only", "--select=F401,I"], ["format"]):
        subprocess.run(
            [TOOLS / "ruff", *command, "--quiet", "--config=pyproject.toml", folder, out / "sheaf/_async"],
            cwd=PROJECT,
            check=True,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        write_messages(out)
        write_api(out)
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
