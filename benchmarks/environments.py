"""A virtual environment for each tool, made on first use."""

import compileall
import os
import subprocess
import sys
import sysconfig
import venv
from functools import cache
from importlib.metadata import version
from pathlib import Path

import psutil

REPO = Path(__file__).parent.parent
PEERS = {"braintrust": "0.58.0", "ezvals": "0.2.0", "pydantic-evals": "2.85.0"}

_HOME = REPO / ".venv-peers"
_BIN = "Scripts" if os.name == "nt" else "bin"


@cache
def peer_program(peer: str, program: str = "python") -> Path:
    home = _HOME / f"{peer}-{PEERS[peer]}"
    if not (home / ".installed").exists():
        print(f"Installing {peer} in {home}", file=sys.stderr)
        venv.create(home, clear=True, with_pip=True, symlinks=os.name != "nt")
        install = ["-m", "pip", "install", "--quiet", f"{peer}=={PEERS[peer]}"]
        install.append(f"openai=={version('openai')}")
        subprocess.run([home / _BIN / "python", *install], check=True, stdout=sys.stderr)
        (home / ".installed").touch()
    return home / _BIN / program


@cache
def own_python() -> Path:
    """Return a Python that runs this checkout as from a wheel: compiled, with no start-up hooks."""
    home = _HOME / "evaldeco"
    venv.create(home, symlinks=os.name != "nt")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    (packages / "checkout.pth").write_text(f"{REPO}\n{Path(psutil.__file__).parents[1]}\n")
    compileall.compile_dir(REPO / "evaldeco", quiet=1)
    return home / _BIN / "python"
