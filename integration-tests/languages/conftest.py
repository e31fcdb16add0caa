from pathlib import Path

import pytest
from world import BINARIES, REPOSITORY, require


@pytest.fixture
def bots() -> dict[str, Path]:
    """The echo bot of each language."""
    built = {name: REPOSITORY / "clients" / name / "build/echo" for name in ("python", "typescript", "go", "kotlin")}
    return {name: require(program) for name, program in {"rust": BINARIES / "examples/echo", **built}.items()}
