"""Give each of an eval's rows its identity, and record it before user code can change it."""

from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct
from xxhash import xxh3_64_hexdigest, xxh32_hexdigest

from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.collect.plan import Plan
from evaldeco.collect.row_checks import CheckFingerprints, take_checks
from evaldeco.datasets import file_of, read_rows
from evaldeco.datasets.foreign_checks import FOREIGN_KEYS, mention_foreign_checks
from evaldeco.datasets.waiting import Wait
from evaldeco.dsl.dataset import Dataset
from evaldeco.dsl.row import MISSING
from evaldeco.errors import EvaldecoError, short_path
from evaldeco.records.copying import IMMUTABLE, equal_copy, own_copy
from evaldeco.records.credentials import Credentials
from evaldeco.records.identity import canonical_from
from evaldeco.records.rows import ABSENT, REPEAT_MARK, RowResult
from evaldeco.records.values import dump, encodable

_NO_METADATA = Raw(b"{}")
_TAGGED = ord("{")
_BACKSLASH = ord("\\")


class LiveRow(Struct):
    """A live row holds the user's own objects, and the record that its trials are added to."""

    input: Any
    expected: Any
    metadata: Any
    result: RowResult
    checks: tuple[BoundScorer, ...] = ()


def rows_of(plan: Plan, wait: Wait) -> Generator[LiveRow, None, None]:
    """Yield the rows of all the eval's datasets. `wait` runs the coroutines of async ones."""
    seen: dict[str, int] = {}
    credentials = Credentials()
    task, position, fingerprints = plan.task, 0, CheckFingerprints()
    for dataset in plan.case.datasets:
        first = position
        source = short_path(file) if (file := file_of(dataset)) else dataset.place
        rows = read_rows(dataset, task.parameters, wait, task.output_type)
        for input, expected, given_id, metadata, folder in rows:
            if position == 0:
                task.arguments(input)  # A signature that cannot work is one early message.
            if position == first and expected is MISSING and metadata:
                _refuse_misspelt_expected(metadata, dataset)
            input_json, input_key, input = _snapshot(input, own_copy, folder)
            row_id, digest = xxh3_64_hexdigest(input_key), ""
            if given_id is not None:
                # The id is as it will be stored, or it would pair with no earlier run's.
                row_id, digest = credentials.out_of_text(encodable(str(given_id))), row_id
            seen[row_id] = repeat = seen.get(row_id, 0) + 1
            if repeat > 1:
                if given_id is not None:
                    raise EvaldecoError(
                        f"{dataset.place}: row {position - first + 1} of this dataset repeats the "
                        f"id {row_id!r}. Ids pair rows between runs, so each must be used once."
                    )
                row_id = f"{row_id}{REPEAT_MARK}{repeat}"
            expected_json, expected_key = ABSENT, b""
            if expected is not MISSING:
                expected_json, expected_key, expected = _snapshot(expected, equal_copy, folder)
            checks: tuple[BoundScorer, ...] = ()
            if not plan.scorers or (metadata and not FOREIGN_KEYS.isdisjoint(metadata)):
                where = f"{dataset.place}: row {position - first + 1} of this dataset"
                checks, metadata = take_checks(metadata, plan, where)
                mention_foreign_checks(metadata, source)
                # Like `expected`, checks say what is right. To edit one is to edit the row.
                expected_key += fingerprints.of(checks)
            digest += xxh32_hexdigest(expected_key)
            metadata = equal_copy(dict(metadata)) if metadata else {}
            metadata_json = Raw(dump(metadata)) if metadata else _NO_METADATA
            result = RowResult(
                position, row_id, digest, input_json, metadata_json, [], expected_json
            )
            yield LiveRow(input, expected, metadata, result, checks)
            position += 1
        if position == first:
            raise EvaldecoError(f"{dataset.place}: this dataset of {plan.name!r} has no rows.")


def _refuse_misspelt_expected(metadata: Mapping[Any, Any], dataset: Dataset) -> None:
    """Refuse a key such as `expcted`: scorers would get None, which a None output matches."""
    from difflib import get_close_matches

    for key in get_close_matches("expected", [str(key).lower() for key in metadata], cutoff=0.85):
        raise EvaldecoError(
            f"{dataset.place}: the rows have {key!r} and no 'expected'. Mend the name, or say "
            f"that it is meant: dataset(..., expected={key!r})."
        )


def _snapshot(
    value: Any, copy: Callable[[Any], Any], folder: Path | None
) -> tuple[Raw, bytes, Any]:
    """Return the value's stored JSON, the bytes to hash, and a copy.

    The copy is needed because a generator may reuse the object that it yields.
    """
    key = text = dump(value)
    if type(value) not in IMMUTABLE or text[0] == _TAGGED:
        key, value = canonical_from(text, value, folder), copy(value)
    if _BACKSLASH in key:  # Git may change a file's line ends, and its rows are still the same.
        key = key.replace(rb"\r\n", rb"\n")
    return Raw(text), key, value
