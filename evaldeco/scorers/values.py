"""Outputs and expected answers as the plain data or text that scorers compare."""

import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, ScorerError


def required(expected: Any, *, allow_none: bool = False) -> Any:
    if expected is MISSING or (expected is None and not allow_none):
        raise ScorerError(
            "the row has no expected value to compare with. "
            "Give it one, or name its column: dataset(..., expected=...)."
        )
    return expected


def as_data(value: Any) -> Any:
    """Models, dataclasses, enums, tuples and arrays as the dicts, lists and scalars of JSON."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {str(as_data(key)): as_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(as_data, value), key=repr)
    return as_data(_to_builtins()(value))


def as_text(value: Any) -> str:
    """Text as it is, None as no text, and anything else as JSON."""
    if type(value) is str:
        return value
    data = as_data(value)
    if data is None or isinstance(data, str):
        return data or ""
    import json

    return json.dumps(data, ensure_ascii=False, sort_keys=True)


def as_label(value: Any) -> str:
    """The form in which choices and verdicts are compared."""
    return as_text(value).strip().casefold()


def as_list(value: Any) -> list[Any]:
    data = as_data(value)
    if data is None:
        return []
    return data if isinstance(data, list) else [data]


def as_items(value: Any) -> list[Any]:
    """Like `as_list`, and a list or object written as JSON, as in a CSV cell, is read."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            value = parse_json(value)
    return [] if isinstance(value, str) and not value.strip() else as_list(value)


def parse_json(text: str) -> Any:
    """Raises ValueError for anything but strict JSON."""
    try:
        return _strict_decoder()(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def zero(reason: str) -> Score:
    """A malformed output is the app's fault. As an error it would leave the mean, and raise it."""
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
