"""Start the relative paths in a data file at that file, not at the working directory."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from evaldeco.records.values import fields_of


def folder_of(file: Path) -> Path:
    """Return a file's folder relative to the working directory, so that it holds on Dask too."""
    with suppress(ValueError):  # On Windows, it may be on another drive.
        return Path(os.path.relpath(os.path.realpath(file.parent)))
    return file.parent


def started_at(folder: Path, value: Any) -> Any:
    """Put the folder before each relative path in a value that has just been parsed."""
    if isinstance(value, Path):
        return folder / value
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(started_at(folder, each) for each in value)
    if type(value) is dict:
        return {key: started_at(folder, each) for key, each in value.items()}
    for name, field in (fields_of(value) or {}).items():
        if (moved := started_at(folder, field)) != field:
            _set_field(value, name, moved)
    return value


def _set_field(model: Any, name: str, value: Any) -> None:
    """Set a field, even of a frozen model, which nobody else has seen yet."""
    setter = structs.force_setattr if isinstance(model, Struct) else object.__setattr__
    setter(model, name, value)
