"""Outputs and expected answers as the plain data or text that scorers compare."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import ScorerError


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
    data = as_data(value)
    if data is None or isinstance(data, str):
        return data or ""
    import json

    return json.dumps(data, ensure_ascii=False, sort_keys=True)


def as_list(value: Any) -> list[Any]:
    data = as_data(value)
    return data if isinstance(data, list) else [] if data is None else [data]


@functools.cache
def _to_builtins() -> Callable[[Any], Any]:
    import msgspec

    return functools.partial(msgspec.to_builtins, enc_hook=_unpack)


def _unpack(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    for scalar in (str, int, float):
        if isinstance(value, scalar):
            return scalar(value) if scalar is not str else "".join(value)
    return vars(value) if getattr(value, "__dict__", None) else "".join(str(value))
