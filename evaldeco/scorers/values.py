"""Turn outputs and expected answers into the plain data or text that scorers compare."""

import functools
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, ScorerError

_SCALARS = frozenset({str, int, float, bool, type(None)})
_SEQUENCES = (list, tuple)


def required(expected: Any, *, allow_none: bool = False) -> Any:
    """Return the expected value, or raise a ScorerError if the row has none."""
    if expected is MISSING or (is_absent(expected) and not allow_none):
        raise ScorerError(
            "the row has no expected value to compare with. "
            "Give it one, or name its column: dataset(..., expected=...)."
        )
    return expected


def is_absent(value: Any) -> bool:
    """Tell whether a value is None, or the NaN that pandas puts in an empty cell."""
    return value is None or (isinstance(value, float) and value != value)


def as_data(value: Any) -> Any:
    """Convert models, dataclasses, enums, tuples and arrays to JSON's dicts, lists and scalars."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, _SEQUENCES):
        return [each if type(each) is str else as_data(each) for each in value]
    if type(value) is dict or isinstance(value, Mapping):
        return {
            key if type(key) is str else str(as_data(key)): as_data(each)
            for key, each in value.items()
        }
    if isinstance(value, set | frozenset):
        return sorted(map(as_data, value), key=repr)
    return as_data(_to_builtins()(value))


def as_text(value: Any) -> str:
    """Return text as it is, None as empty text, and anything else as JSON."""
    if type(value) is str:
        return value
    data = as_data(value)
    if data is None or isinstance(data, str):
        return data or ""
    import json

    return json.dumps(data, ensure_ascii=False, sort_keys=True)


def as_composed_text(value: Any) -> str:
    """Return a value's text with one spelling for each accented letter (Unicode's NFC)."""
    return normalize("NFC", as_text(value))


def as_caseless_text(value: Any) -> str:
    """Return a value's composed text, without case, and with plain spaces for no-break ones."""
    text = normalize("NFC", as_composed_text(value).casefold())
    return text.replace("\xa0", " ").replace("\u202f", " ")


def as_label(value: Any) -> str:
    """Return the form in which a choice or a verdict is shown: " Yes" is yes, and 1.0 is 1."""
    return without_zero_decimals(as_caseless_text(value).strip())


def label_key(value: Any) -> str:
    """Return the form in which labels are compared. As in Python, True is 1 and False is 0."""
    label = as_label(value)
    return {"true": "1", "false": "0"}.get(label, label)


def without_zero_decimals(text: str) -> str:
    """Turn "7.0" into "7", since pandas saves a whole number so if its column has a gap."""
    return text[:-2] if text.endswith(".0") and re.fullmatch(r"-?\d+\.0", text) else text


def as_list(value: Any) -> list[Any]:
    data = as_data(value)
    if data is None:
        return []
    return data if isinstance(data, list) else [data]


def as_items(value: Any) -> list[Any]:
    """Return a value's items, also from text that spells a list or mapping, as in a CSV cell."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", "('", '("')):
        with suppress(ValueError):
            value = parse_cell(value)
    return [] if isinstance(value, str) and not value.strip() else as_list(value)


def expected_items(expected: Any) -> list[Any]:
    """Return the expected items, and refuse text that was meant as a list but is none."""
    items = as_items(required(expected))
    is_unread = isinstance(expected, str) and items == [expected]
    if is_unread and re.match(r"""(?s)\s*\[(\s*['"{]|[^][,;]*+[,;][^][]*+\]\s*\Z)""", expected):
        raise ScorerError(
            f'the expected {expected!r:.80} cannot be read as a list. Write it like ["a", "b"].'
        )
    return items


def expected_texts(expected: Any) -> list[Any]:
    """Return the expected answers. Text is one answer, unless it spells a list of quoted texts."""
    if isinstance(expected, str) and re.match(r"""\s*\[\s*['"\]]""", expected):
        return expected_items(expected)
    return as_list(required(expected))


def parse_cell(text: str) -> Any:
    """Parse JSON or a Python literal, and raise JSON's ValueError if the text is neither."""
    try:
        return parse_json(text)
    except ValueError:
        from evaldeco.records.literals import parse_python_literal

        with suppress(ValueError):
            return parse_python_literal(text)
        raise


def parse_json(text: str) -> Any:
    """Parse strict JSON, and raise ValueError for anything else."""
    try:
        return _strict_decoder()(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def zero(reason: str) -> Score:
    """Score a malformed output 0. As an error it would leave the mean, and so raise it."""
    return Score(0.0, {"reason": reason})


@functools.cache
def _strict_decoder() -> Callable[[str], Any]:
    import json

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not a JSON value")

    return json.JSONDecoder(parse_constant=refuse).decode


@functools.cache
def _to_builtins() -> Callable[[Any], Any]:
    import msgspec

    return functools.partial(msgspec.to_builtins, enc_hook=_unpack)


def _unpack(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return value + 0
    # Where `str` would give only an address, the public attributes say more.
    text = str(value)
    fields = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return fields if fields and text == object.__repr__(value) else text
