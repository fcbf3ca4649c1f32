"""Find a dataset's file, and choose its reader by the extension."""

import os
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.raw_rows import RawRows, brief
from evaldeco.dsl.dataset import Dataset
from evaldeco.errors import EvaldecoError, Place, short_path, suggest

READERS = {
    ".jsonl": ("json_files", "read_json_lines"),
    ".ndjson": ("json_files", "read_json_lines"),
    ".json": ("json_files", "read_json"),
    ".csv": ("csv_files", "read_csv"),
    ".tsv": ("csv_files", "read_csv"),
    ".yaml": ("yaml_files", "read_yaml"),
    ".yml": ("yaml_files", "read_yaml"),
    ".xlsx": ("xlsx_files", "read_xlsx"),
    ".parquet": ("parquet_files", "read_parquet"),
}
"""Readers are named, so that a format's module and its libraries load only when it is used."""
_BINARY_FORMATS = (".xlsx", ".parquet")


def file_of(dataset: Dataset) -> Path | None:
    """Return the file that a dataset names, whether or not it exists."""
    source = dataset.source
    return path_from(source, dataset.place) if isinstance(source, str | os.PathLike) else None


def path_from(path: str | os.PathLike[str], place: Place) -> Path:
    """Return the absolute path. A relative one starts at the file that wrote it."""
    # A notebook cell or a prompt has no file to start from.
    folder = os.path.dirname(place.file) if os.path.isfile(place.file) else ""
    return Path(os.path.abspath(os.path.join(folder, os.path.expanduser(path))))


def format_of(path: Path) -> str:
    """Return the extension that names a file's format, which for gzipped text is the inner one."""
    outer, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    return inner if outer == ".gz" and inner not in _BINARY_FORMATS else outer


def open_file(path: Path, place: Place, wanted: Wanted, resources: ExitStack) -> RawRows:
    if format_of(path) not in READERS:
        raise EvaldecoError(
            f"{place}: {brief(path.name)} is taken as a dataset's path, but does not end in one "
            f"of {', '.join(READERS)}, or in a text format's and .gz. For other data, pass a "
            "function that yields its rows, such as {'input': ...}."
        )
    module, function = READERS[format_of(path)]
    reader = getattr(import_module(f"evaldeco.datasets.{module}"), function)
    try:
        raw_rows: RawRows = reader(path, wanted, resources)
    except FileNotFoundError:
        beside = os.listdir(path.parent) if path.parent.is_dir() else []
        raise EvaldecoError(
            f"{place}: there is no file {short_path(path)}.{suggest(path.name, beside)} "
            "A relative path starts at the file that wrote it."
        ) from None
    except OSError as error:
        raise EvaldecoError(
            f"{place}: cannot read {short_path(path)}: {error.strerror or error}."
        ) from None
    return replace(raw_rows, file=path)
