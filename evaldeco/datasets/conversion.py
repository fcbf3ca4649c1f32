"""Turn a file's values into the types that the task's annotations ask for."""

import dataclasses
import json
import re
from collections import abc
from collections.abc import Callable
from enum import Enum
from inspect import Parameter
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, is_typeddict

import msgspec

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.records import RowProblem, brief

Convert = Callable[[Any], Any]

_YES_NO = dict.fromkeys(["true", "yes", "1"], True) | dict.fromkeys(["false", "no", "0"], False)
_ISO_EXAMPLES = {
    "datetime.date": "2024-01-31",
    "datetime.datetime": "2024-01-31T09:30:00",
    "datetime.time": "09:30:00",
}
_JSON_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)


def input_converter(wanted: Wanted) -> Convert | None:
    """Converts the one argument, or each value of a mapping that will be passed by keyword."""
    converters = {name: _for_parameter(each) for name, each in wanted.parameters.items()}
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


def expected_converter(returns: Any) -> Convert | None:
    """An answer need not have the output's type, so a cell that does not fit stays text."""
    parse = _text_parser(_alternatives(returns))
    if parse is None:
        return None

    def convert(expected: Any) -> Any:
        try:
            return parse(expected) if type(expected) is str else expected
        except ValueError:
            return expected

    return convert


def _for_parameter(parameter: Parameter) -> Convert | None:
    kinds = _alternatives(parameter.annotation)
    if [kind for kind in kinds if kind is not NoneType] == [str]:
        return lambda value: str(value) if type(value) is int else value
    parse = _text_parser(kinds)
    if parse is None:
        return None
    takes_a_model = any(map(_is_model, kinds))

    def convert(value: Any) -> Any:
        try:
            if type(value) is dict and takes_a_model:
                return parse(json.dumps(value))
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


def _alternatives(annotation: Any) -> list[Any]:
    """The members of a union, without aliases, NewTypes and Annotated."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for each in get_args(annotation) for kind in _alternatives(each)]
    inner = getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None)
    return _alternatives(inner) if inner else [annotation]


def _text_parser(kinds: list[Any]) -> Convert | None:
    """Tries each type in turn. None if any of them takes text, or is not known here."""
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
        return _whole_number
    if base is float or name == "decimal.Decimal":
        return _with_advice(base, "write a number, such as 1234.5")
    if name in _ISO_EXAMPLES:
        return _with_advice(kind.fromisoformat, f"write it like {_ISO_EXAMPLES[name]}")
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


def _whole_number(text: str) -> int:
    # "12.0" is how pandas saves 12, but "12.000" may be twelve thousand.
    if not (match := re.fullmatch(r"([-+]?\d+)(\.00?)?", text)):
        raise ValueError("write a whole number, such as 1234")
    return int(match[1])


def _with_advice(parser: Convert, advice: str) -> Convert:
    def parse(text: str) -> Any:
        try:
            return parser(text)
        except (ValueError, ArithmeticError):
            raise ValueError(advice) from None

    return parse


def _json(kind: type, text: str) -> Any:
    example = '{"a": 1}' if kind is dict else '["a", "b"]'
    try:
        value = json.loads(text)
    except ValueError as error:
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
    if _is_pydantic(kind):
        return kind.model_validate_json  # type: ignore[no-any-return]
    return lambda text: msgspec.json.decode(text, type=kind)
