"""These scorers check JSON. Text is parsed strictly, and models count as their data."""

import functools
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, scorer
from evaldeco.scorers.building import adjustable, check_option
from evaldeco.scorers.revisions import built_in
from evaldeco.scorers.values import as_data, as_text, parse_cell, parse_json, required, zero

FieldPath = tuple[str | int, ...]
MAX_LISTED = 20


@scorer
@built_in("valid_json")
def valid_json(output: Any) -> Score:
    """The output is JSON, with nothing around it."""
    try:
        parse_json(as_text(output))
    except ValueError as error:
        return _not_json(output, error)
    return Score(1.0)


def json_schema(schema: Mapping[str, Any] | type) -> Scorer[..., Score]:
    """Build a scorer that checks the output against a JSON Schema, or a pydantic model's."""
    document = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema
    usage = 'json_schema needs a schema or a pydantic model: json_schema({"type": "object"}).'
    check_option(isinstance(document, Mapping), usage)
    source = as_text(document)

    @built_in("json_schema")
    def json_schema(output: Any) -> Score:
        """The output is JSON that fits the schema."""
        validator, unresolvable = _validator(source)
        try:
            data = parse_json(as_text(output))
        except ValueError as error:
            return _not_json(output, error)
        try:
            errors = list(islice(validator.iter_errors(data), MAX_LISTED))
        except unresolvable as error:
            raise ScorerError(
                f"the schema's $ref {error.ref!r} is not in the schema, and nothing is fetched. "
                "Copy its target into $defs."
            ) from None
        problems = [f"{error.json_path}: {error.message:.300}" for error in errors]
        return Score(0.0, {"errors": problems}) if problems else Score(1.0)

    return scorer(json_schema)


@functools.cache
def _validator(source: str) -> tuple[Any, Any]:
    from jsonschema import SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = parse_json(source)
    draft = validators.validator_for(schema)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ScorerError(f"the schema is invalid at {error.json_path}: {error.message}") from None
    # Without a registry of its own, jsonschema downloads any $ref that it does not know.
    return draft(schema, registry=Registry()), Unresolvable


@adjustable
def json_match(*, ignore_extra: bool = False) -> Scorer[..., Score]:
    """Build a scorer that compares fields, and may let the output have further ones."""

    @built_in("json_match")
    def json_match(output: Any, expected: Any = MISSING) -> Score:
        """The score is the share of fields that have the expected value."""
        try:
            wanted = _data(required(expected), parse_cell)
        except ValueError as error:
            raise ScorerError(f"the expected value is not JSON: {error}") from None
        try:
            given = _data(output, parse_json)
        except ValueError as error:
            return _not_json(output, error)
        fields = list(compare_fields(given, wanted, ignore_extra))
        differing = [(path, problem) for path, problem in fields if problem]
        if not differing:
            return Score(1.0)
        listed = {_path_text(path): problem for path, problem in differing[:MAX_LISTED]}
        matched = len(fields) - len(differing)
        return Score(
            matched / len(fields), {"matched": matched, "fields": len(fields), "differ": listed}
        )

    return scorer(json_match)


def compare_fields(
    given: Any, wanted: Any, ignore_extra: bool
) -> Iterator[tuple[FieldPath, str | None]]:
    """Yield each field of either side, with what is wrong with it, if anything."""
    for path, value in _leaves(wanted, ()):
        found = _at(given, path)
        if found is MISSING:
            yield path, "missing"
            continue
        equal = found == value and isinstance(found, bool) == isinstance(value, bool)
        only_extra = ignore_extra and value == {} and isinstance(found, dict)
        yield path, None if equal or only_extra else f"{found!r:.200}, expected {value!r:.200}"
    if given == wanted:
        return
    for path, _ in _leaves(given, ()):
        if _is_extra(path, wanted, ignore_extra):
            yield path, "not expected"


def _path_text(path: FieldPath) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)


def _leaves(data: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if data and isinstance(data, dict | list):
        for step, each in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(each, (*path, step))
    else:
        yield path, data


def _at(data: Any, path: FieldPath) -> Any:
    for step in path:
        if isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
        elif isinstance(data, dict):
            data = data.get(step, MISSING)
        else:
            return MISSING
    return data


def _is_extra(path: FieldPath, wanted: Any, ignore_keys: bool) -> bool:
    """Tell whether a path is unexpected. One that runs into an expected field is counted there."""
    for step in path:
        if not (wanted and isinstance(wanted, list if isinstance(step, int) else dict)):
            return False
        wanted = _at(wanted, (step,))
        if wanted is MISSING:
            return isinstance(step, int) or not ignore_keys
    return False


def _data(value: Any, parse: Callable[[str], Any]) -> Any:
    return parse(value) if isinstance(value, str) else as_data(value)


def _not_json(output: Any, error: ValueError) -> Score:
    fenced = isinstance(output, str) and "```" in output
    return zero(f"not JSON: {error}" + (". It holds a code fence." if fenced else ""))
