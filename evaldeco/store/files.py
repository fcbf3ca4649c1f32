"""Read a file that stands for a run: a baseline, or the output of `show --full`."""

from pathlib import Path

import msgspec
from msgspec import Raw

from evaldeco.errors import EvaldecoError
from evaldeco.records.source import RunInMemory
from evaldeco.store.baseline_files import BASELINE_VERSION, run_from_baseline
from evaldeco.store.shown_files import run_from_shown


def read_run_file(path: Path, name: str | None = None) -> RunInMemory:
    """Read a run. A baseline holds no run id, so it gets `name`, or else its path."""
    data = _read(path, name or str(path))
    data.file = str(path.absolute())
    return data


def _read(path: Path, name: str) -> RunInMemory:
    try:
        text = _decoded(path.read_bytes())
        version = msgspec.json.decode(text, type=dict[str, Raw]).get("evaldeco_baseline")
        if version is None:
            return run_from_shown(text)
        if (number := msgspec.json.decode(version, type=int)) > BASELINE_VERSION:
            raise EvaldecoError(
                f"A newer evaldeco wrote {path} (format {number}; this one reads up to "
                f"{BASELINE_VERSION}). Upgrade evaldeco."
            )
        return run_from_baseline(text, name)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise EvaldecoError(
            f"{path} is not a file from `export --format baseline` or `show --full`: {error}"
        ) from error


def _decoded(data: bytes) -> str:
    import json

    return data.decode(json.detect_encoding(data))  # PowerShell's `>` writes UTF-16.
