"""A home folder: its socket, and the daemon that this process runs for it if nobody else does."""

import logging
import os
import select
import shutil
import socket
import subprocess
import threading
from collections import deque
from typing import IO

from ._errors import ClosedError, NotInstalledError, StartError
from ._files import expand_home
from ._socket import Socket

_SOCKET = "sheafd.sock"
_START_SECONDS = 120
_STOP_SECONDS = 30
_STDERR_LINES = 20
_LINE_BYTES = 2_000

_log = logging.getLogger("sheaf")


class Home:
    """A home folder and its daemon. The methods block, and may be called from any thread."""

    def __init__(
        self, folder: str | os.PathLike[str], passphrase: str | None, homes: str | os.PathLike[str] | None
    ) -> None:
        if "" in (os.fspath(folder), homes):
            raise ValueError("the home's path is empty")
        self.folder = expand_home(folder).absolute()
        self.passphrase = passphrase if passphrase is not None else os.environ.get("SHEAF_PASSPHRASE") or None
        self.socket = Socket(self.folder / _SOCKET)
        self._options = ["--home", str(self.folder)]
        if homes is not None:
            self._options += ["--homes", str(expand_home(homes).absolute())]
        self._daemon: _Daemon | None = None
        self._closed = False
        self._lock = threading.RLock()

    def is_served(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(_START_SECONDS)
            return probe.connect_ex(bytes(self.socket.address)) == 0

    def has_died(self) -> bool:
        """Whether a daemon was started here and has exited. It does not block."""
        daemon = self._daemon
        return daemon is not None and daemon.process.poll() is not None

    def start(self) -> None:
        with self._lock:
            if self._closed:
                raise ClosedError("the client is closed")
            if self._daemon:
                self._daemon.stop()
            self._daemon = _Daemon(self._options, self.passphrase)

    def revive(self) -> None:
        """Replaces a daemon that has died, unless another process has."""
        with self._lock:
            try:
                if self.has_died() and not self.is_served():
                    self.start()
            except StartError:
                if not self.is_served():
                    raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._daemon:
                self._daemon.stop()
            self.socket.close()


class _Daemon:
    """A sheafd that listens. Its stdin is a pipe, so it ends with this process however that ends."""

    def __init__(self, options: list[str], passphrase: str | None) -> None:
        self.process = _spawn(options, passphrase)
        assert self.process.stdout
        self._stderr: deque[str] = deque(maxlen=_STDERR_LINES)
        self._reader = threading.Thread(target=self._drain, args=[self.process.stderr], name="sheafd", daemon=True)
        self._reader.start()
        listening = False
        try:
            output = select.poll()
            output.register(self.process.stdout, select.POLLIN)
            answered = output.poll(_START_SECONDS * 1_000)
            listening = bool(answered) and self.process.stdout.readline().startswith(b"listening on ")
        finally:
            if not listening:
                self.stop()
        if not listening:
            stderr = "\n".join(self._stderr)
            cause = f"status {self.process.returncode}" if answered else f"silent for {_START_SECONDS} seconds"
            raise StartError(f"sheafd did not start ({cause})\n{stderr}".rstrip(), stderr)

    def stop(self) -> None:
        # Closing the pipe is not enough if the app has forked, since its children hold it too.
        self.process.terminate()
        try:
            self.process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            if pipe:
                pipe.close()
        self._reader.join(_STOP_SECONDS)

    def _drain(self, stderr: IO[bytes]) -> None:
        with stderr:
            while line := stderr.readline(_LINE_BYTES):
                self._stderr.append(line.decode(errors="replace").rstrip())
                _log.info("sheafd: %s", self._stderr[-1])


def _spawn(options: list[str], passphrase: str | None) -> subprocess.Popen[bytes]:
    program = shutil.which("sheafd")
    if program is None:
        raise NotInstalledError(
            "sheafd is not on the PATH; to install it, run `cargo install --locked --path daemon` "
            "in a checkout of Sheaf"
        )
    command = [program, *options, "--until-stdin-closes"]
    # The passphrase goes through a pipe, since a process's arguments and environment can be read later.
    reader, writer = os.pipe()
    try:
        with open(writer, "wb", buffering=0) as pipe:
            if passphrase is not None:
                # What does not fit the pipe is far past the daemon's limit.
                os.set_blocking(writer, False)
                pipe.write(passphrase.encode() + b"\n")
                command += ["--passphrase-file", f"/dev/fd/{reader}"]
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[reader],
            env={name: value for name, value in os.environ.items() if name != "SHEAF_PASSPHRASE"},
            # Ctrl-C is for the app, which may still have something to send.
            start_new_session=True,
        )
    except OSError as error:
        raise StartError(f"cannot run {program}: {error}") from error
    finally:
        os.close(reader)
