"""Read Parquet, a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.raw_rows import RawRows, listed, missing_extra
from evaldeco.errors import EvaldecoError, short_path

BATCH_ROWS = 256
BUFFER_BYTES = 1 << 20


def read_parquet(path: Path, wanted: Wanted, resources: ExitStack) -> RawRows:
    where = short_path(path)
    rows = _rows(resources.enter_context(path.open("rb")), where)
    return RawRows(enumerate(rows, 1), lambda number: f"{where}: row {number}", "parquet")


def _rows(file: BinaryIO, where: str) -> Iterator[dict[str, Any]]:
    try:
        from pyarrow import ArrowException, parquet  # type: ignore[import-untyped]
    except ImportError:
        raise missing_extra(where, "parquet") from None
    try:
        # Without a buffer, a whole row group is read at once, and that may be the whole file.
        reader = parquet.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
        if repeated := [name for name, n in Counter(reader.schema_arrow.names).items() if n > 1]:
            raise EvaldecoError(f"{where}: more than one column is called {listed(repeated)}.")
        for batch in reader.iter_batches(BATCH_ROWS, use_threads=False):
            yield from batch.to_pylist(maps_as_pydicts="strict")
    except (ArrowException, OSError, KeyError, ValueError) as error:
        raise EvaldecoError(
            f"{where}: this is not a Parquet file that can be read ({error}). "
            "It may be cut short, or a Git LFS pointer."
        ) from None
