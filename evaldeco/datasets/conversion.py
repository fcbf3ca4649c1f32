"""Turn a file's values into the types that the task's annotations ask for."""

import dataclasses
import json
import os
from collections import abc
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import partial
from inspect import Parameter
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, is_typeddict

import msgspec

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.paths import started_at
from evaldeco.datasets.raw_rows import RowProblem, brief
from evaldeco.datasets.spellings import (
    read_date,
    read_datetime,
    read_number,
    read_time,
    read_whole_number,
)
from evaldeco.dsl.row import MISSING
from evaldeco.records.literals import parse_python_literal

Convert = Callable[[Any], Any]

_YES_NO = dict.fromkeys(["true", "yes", "1"], True) | dict.fromkeys(["false", "no", "0"], False)
_MOMENTS: dict[type, Convert] = {date: read_date, datetime: read_datetime, time: read_time}
_JSON_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)


def input_converter(wanted: Wanted, folder: Path) -> Convert | None:
    """Build a converter for the one argument, or for each value of a mapping of keywords."""
    converters = {name: _for_parameter(each, folder) for name, each in wanted.parameters.items()}
    if not any(converters.values()):
        return None
    first, required = next(iter(converters.values())), set(wanted.required)

    def convert(input: Any) -> Any:
        if type(input) is dict and required <= input.keys() <= converters.keys():
            return {
                name: each(value) if (each := converters[name]) else value
                for name, value in input.items()
            }
        return first(input) if first else input

    return convert


def expected_converter(returns: Any, folder: Path) -> Convert | None:
    """Build a converter to the output's type. An answer that does not fit it stays text."""
    parse = _text_parser(_alternatives(returns))
    if parse is None:
        return None

    def convert(expected: Any) -> Any:
        try:
            answer = parse(expected) if type(expected) is str else MISSING
        except ValueError:
            return expected
        # A path that leads to nothing beside the data is a name to compare the output with.
        if isinstance(answer, Path) and os.path.exists(folder / answer):
            return folder / answer
        return expected if answer is MISSING else answer

    return convert


def _for_parameter(parameter: Parameter, folder: Path) -> Convert | None:
    kinds = _alternatives(parameter.annotation)
    if [kind for kind in kinds if kind is not NoneType] == [str]:
        return lambda value: str(value) if type(value) is int else value
    parse = _text_parser(kinds)
    if parse is None:
        return None
    takes_a_model = any(map(_is_model, kinds))
    if takes_a_model or Path in kinds:
        parse = partial(_parse_with_paths, parse, folder)

    def convert(value: Any) -> Any:
        try:
            if type(value) is dict and takes_a_model:
                return parse(json.dumps(value, default=str))
            if type(value) is not str:
                return value
            if not value.strip() and parameter.default is not parameter.empty:
                return parameter.default
            return None if not value.strip() and NoneType in kinds else parse(value)
        except ValueError as error:
            raise RowProblem(
                f"the task's parameter {parameter} cannot take {brief(value)}: {error}. "
                "Mend the value, or convert it with .map(...)."
            ) from None

    return convert


def _parse_with_paths(parse: Convert, folder: Path, text: str) -> Any:
    return started_at(folder, parse(text))


def _alternatives(annotation: Any) -> list[Any]:
    """Return the members of a union, without aliases, NewTypes and Annotated."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for each in get_args(annotation) for kind in _alternatives(each)]
    inner = getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None)
    return _alternatives(inner) if inner else [annotation]


def _text_parser(kinds: list[Any]) -> Convert | None:
    """Build a parser that tries each type, or None if any takes text or is not known here."""
    found = [_parser(kind) for kind in kinds if kind is not NoneType]
    parsers = [each for each in found if each]
    if not parsers or len(parsers) < len(found):
        return None

    def parse(text: str) -> Any:
        for parser in parsers:
            try:
                return parser(text.strip())
            except (ValueError, ArithmeticError, RecursionError, TypeError, NameError) as error:
                reason = str(error).rstrip(".")
        raise ValueError(reason)

    return parse


def _parser(kind: Any) -> Convert | None:
    base = get_origin(kind) or kind
    if base is Literal:
        choices = get_args(kind)
        return None if str in map(type, choices) else _choice({str(c): c for c in choices})
    if not isinstance(base, type):
        return None
    name = f"{base.__module__}.{base.__name__}"
    if base is bool:
        return _choice(_YES_NO)
    if base is int:
        return read_whole_number
    if base is float or base is Decimal:
        return partial(read_number, kind)
    if base in _MOMENTS:
        return _MOMENTS[base]
    if name == "uuid.UUID" or issubclass(base, PurePath):
        return base
    if issubclass(base, Enum):
        return _choice({**base.__members__, **{str(member.value): member for member in base}})
    if _is_model(base):
        return _model_parser(kind)
    if base in (dict, abc.Mapping, abc.MutableMapping) or is_typeddict(base):
        return lambda text: _json(dict, text)
    if base in _JSON_LISTS:
        return lambda text: _json(list, text)
    if base in (tuple, set, frozenset):
        return lambda text: base(_json(list, text))
    return None


def _choice(choices: dict[str, Any]) -> Convert:
    folded = {text.casefold(): value for text, value in choices.items()}

    def parse(text: str) -> Any:
        if text.casefold() not in folded:
            raise ValueError(f"write one of {', '.join(choices)}")
        return choices.get(text, folded[text.casefold()])

    return parse


def _json(kind: type, text: str) -> Any:
    example = '{"a": 1}' if kind is dict else '["a", "b"]'
    try:
        value = json.loads(text)
    except ValueError as error:
        try:
            value = parse_python_literal(text)
        except ValueError:
            raise ValueError(f"write JSON, such as {example} ({error})") from None
    if not isinstance(value, kind):
        raise ValueError(f"write JSON, such as {example}")
    return value


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind) or issubclass(kind, msgspec.Struct) or _is_pydantic(kind)
    )


def _is_pydantic(kind: Any) -> bool:
    return hasattr(kind, "model_validate_json")


def _model_parser(kind: Any) -> Convert:
    decode = (
        kind.model_validate_json if _is_pydantic(kind) else partial(msgspec.json.decode, type=kind)
    )

    def parse(text: str) -> Any:
        is_python = text.startswith("{'")
        return decode(json.dumps(parse_python_literal(text)) if is_python else text)

    return parse
