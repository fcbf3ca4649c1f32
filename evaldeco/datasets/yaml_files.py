"""Read YAML with JSON's types, so that yes, no, 007, 12:30 and dates stay text."""

import re
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

from evaldeco.datasets.columns import Wanted
from evaldeco.datasets.decoding import read_lines
from evaldeco.datasets.documents import key_of_rows, only_mappings
from evaldeco.datasets.raw_rows import RawRows, missing_extra, place_in
from evaldeco.errors import EvaldecoError, short_path

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 10_000_000
PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?(0|[1-9]\d*)\.\d+([eE][-+]?\d+)?",
    "merge": r"<<",
}


def read_yaml(path: Path, wanted: Wanted, resources: ExitStack) -> RawRows:
    try:
        import yaml
    except ImportError:
        raise missing_extra(short_path(path), "yaml") from None
    text = "".join(read_lines(path, wanted.options.get("encoding"), resources))
    locate = partial(place_in, path)
    try:
        _check_size(path, text)
        loader = _loader()(text)
        if (node := loader.get_single_node()) is None:
            return RawRows(iter(()), locate, "document")
        _check_keys(path, node, set())
        document = loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise EvaldecoError(f"{locate(line)}: this is not valid YAML: {problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        problem = str(error).splitlines()[0]
        raise EvaldecoError(f"{short_path(path)}: this is not valid YAML: {problem}.") from None

    if (key := key_of_rows(document, short_path(path))) is not None:
        document = document[key]
        node = next(rows for name, rows in node.value if loader.construct_object(name) == key)
    lines = (row.start_mark.line + 1 for row in node.value)
    return RawRows(only_mappings(zip(lines, document, strict=True), locate), locate, "document")


@cache
def _loader() -> Any:
    import yaml

    safe_loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    loader: Any = type("Loader", (safe_loader,), {"yaml_implicit_resolvers": {}})
    for name, pattern in PLAIN_SCALARS.items():
        matcher = re.compile(rf"(?:{pattern})\Z", re.ASCII)
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{name}", matcher, None)
    return loader


def _start_of(path: Path, part: Any) -> str:
    return place_in(path, part.start_mark.line + 1)


def _check_size(path: Path, text: str) -> None:
    """Check the flat stream of events, since deep nesting would overflow the builder's stack."""
    import yaml

    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(text, _loader()):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = unclosed.pop()
            sizes[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
        if len(unclosed) > MAX_DEPTH or aliased > MAX_ALIASED_VALUES:
            raise EvaldecoError(
                f"{_start_of(path, event)}: the YAML nests more than {MAX_DEPTH} "
                f"deep, or its aliases stand for more than {MAX_ALIASED_VALUES:,} values."
            )


def _check_keys(path: Path, node: Any, visited: set[int]) -> None:
    """Refuse a repeated key. PyYAML keeps the last, so a forgotten dash would swallow a row."""
    if node.id == "scalar" or id(node) in visited:
        return
    visited.add(id(node))
    names = set()
    for child in node.value:
        if node.id == "mapping":
            key, child = child
            if key.id == "scalar" and key.value != "<<":
                if key.value in names:
                    raise EvaldecoError(
                        f"{_start_of(path, key)}: the key {key.value!r} "
                        "appears twice. If a new row starts here, put a dash before it."
                    )
                names.add(key.value)
        _check_keys(path, child, visited)
