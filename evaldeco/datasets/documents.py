"""Find the list of rows in a JSON or YAML document."""

from collections.abc import Callable, Iterable
from typing import Any

from evaldeco.datasets.columns import fold
from evaldeco.datasets.foreign_checks import mention_foreign_checks
from evaldeco.datasets.raw_rows import Numbered, brief, listed
from evaldeco.errors import EvaldecoError

USUAL_KEYS = ("cases", "data", "examples", "items", "rows", "samples", "tests")


def key_of_rows(document: Any, where: str) -> Any:
    """Return the key that holds the rows, or None if the document is itself their list."""
    if isinstance(document, list):
        return None
    if not isinstance(document, dict):
        raise EvaldecoError(f"{where}: the file holds {brief(document)}, not a list of rows.")
    lists = [key for key, value in document.items() if isinstance(value, list)]
    of_rows = [key for key in lists if any(isinstance(each, dict) for each in document[key])]
    keys = [key for key in lists if fold(key) in USUAL_KEYS] or of_rows
    if len(keys) != 1:
        raise EvaldecoError(
            f"{where}: the file must be a list of rows, or have one key that holds them, "
            f"such as 'rows'. It has {'several' if keys else 'no such key'}."
            f"\nKeys found: {listed(document)}."
        )
    mention_foreign_checks(document, where)
    return keys[0]


def only_mappings(numbered: Iterable[tuple[int, Any]], locate: Callable[[int], str]) -> Numbered:
    for number, raw_row in numbered:
        if type(raw_row) is not dict:
            raise not_a_row(locate(number), raw_row)
        yield number, raw_row


def not_a_row(where: str, value: Any, hint: str = "") -> EvaldecoError:
    return EvaldecoError(
        f'{where}: a row must have named columns, as in {{"input": ...}}, '
        f"but this is {brief(value)}.{hint}"
    )
