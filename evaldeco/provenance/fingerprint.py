"""Hash a function's code, with the user's code that it reaches and the constants that it was given.

Baselines hold these hashes, so one commit must give the same hash in any checkout, on any Python
and whatever has run before. Hence code counts by its syntax tree, and a live value counts only
where the source cannot show it: when it was passed in as an argument, or loaded from a file.
"""

import dataclasses
import inspect
import os
import re
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from xxhash import xxh3_64_hexdigest

from evaldeco.provenance import objects
from evaldeco.provenance.modules import is_users_class
from evaldeco.provenance.reach import Reach
from evaldeco.records.copying import IMMUTABLE
from evaldeco.records.credentials import Credentials
from evaldeco.records.fingerprints import labelled
from evaldeco.records.identity import canonical
from evaldeco.records.redaction import is_secret_name
from evaldeco.records.values import TEXT_FORMS, fields_of, is_plain
from evaldeco.user_code import is_users_file

MAX_DEPTH = 30

_LOCAL_SERVER = re.compile(r"^https?://(localhost|127\.0\.0\.1):\d+")


def fingerprint(*parts: Any) -> str:
    """Return the fingerprint of some functions and settings, such as a scorer and its scale."""
    reach = Reach(parts)
    constants = _Constants(reach)
    loaded = sorted({constants.named(name, value) for name, value in reach.globals} - {""})
    digest = _hash([sorted(reach.code_hashes), loaded, constants.hash(parts)])
    return labelled(digest, reach.revisions)


def snapshot(value: Any) -> str:
    """Return a hash of the value as it is now, with the state that a fingerprint leaves out."""
    return _Constants(Reach(value), is_snapshot=True).hash(value)


class _Constants:
    """Hash values in a way that does not depend on the machine or on library versions."""

    def __init__(self, reach: Reach, is_snapshot: bool = False) -> None:
        self._reach, self._is_snapshot = reach, is_snapshot
        self._credentials = Credentials()
        self._known: dict[int, tuple[Any, str]] = {}
        self._depth = 0

    def named(self, name: str, value: Any) -> str:
        """Hash a variable or an attribute. State and credentials give an empty string."""
        is_state = not self._is_snapshot and self._reach.assignments.is_state(name)
        if is_state or is_secret_name(name):
            return ""
        return _hash([name, self.hash(value)])

    def hash(self, value: Any) -> str:
        if type(value) in IMMUTABLE:
            return _hash(self._portable(value) if type(value) is str else value)
        if id(value) not in self._known and self._depth < MAX_DEPTH:
            self._known[id(value)] = value, ""  # This is what a cycle gets.
            self._depth += 1
            try:
                description = self._describe(objects.unwrapped(value))
            except Exception:  # A proxy or a property may raise.
                description = type(value).__name__
            self._depth -= 1
            self._known[id(value)] = value, _hash(description)
        return self._known.get(id(value), (value, ""))[1]

    def _describe(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType:
            return self._function(value)
        if issubclass(kind, type | ModuleType) or inspect.isbuiltin(value):
            return value.__name__.rpartition(".")[2]
        if issubclass(kind, PurePath):
            return self._portable(value.as_posix())
        if issubclass(kind, Enum):
            return value.name
        if kind is re.Pattern:
            return [value.pattern, value.flags]
        if f"{kind.__module__}.{kind.__name__}" in (*TEXT_FORMS, "datetime.timedelta"):
            return value
        if hasattr(kind, "__array__"):
            # The last digits of a large array, such as embeddings, differ between machines.
            return value.__array__().tolist() if value.size <= objects.MAX_ITEMS else [*value.shape]
        if (items := objects.items_of(value)) is None:
            return [kind.__name__, self._attributes(value)]
        if issubclass(kind, set | frozenset):
            return sorted(map(self.hash, items))
        if issubclass(kind, dict):
            return [self._entry(key, each) for key, each in list(value.items())]
        if len(items) > objects.MAX_ITEMS and is_plain(items):
            return items
        return list(map(self.hash, items))

    def _entry(self, key: Any, value: Any) -> list[str]:
        is_secret = type(key) is str and type(value) is str and is_secret_name(key)
        return [self.hash(key), "" if is_secret else self.hash(value)]

    def _function(self, function: FunctionType) -> Any:
        code, captured = function.__code__, objects.captured_by(function)
        if is_users_file(code.co_filename):
            # A function that was typed at a prompt has no source.
            own = self._reach.hash_of(function) or _bytecode(code)
            return [own, sorted({self.named(*each) for each in captured.items()} - {""})]
        # The options of a library's function count, but not its caches, queues and clients.
        fixed = [each for each in captured.values() if _is_fixed(each)]
        return [function.__name__, *map(self.hash, fixed)]

    def _attributes(self, value: Any) -> list[str]:
        kind, attributes = type(value), objects.attributes_of(value)
        if not (kind is SimpleNamespace or is_users_class(kind) or fields_of(value) is not None):
            # A library's template keeps its text in public, and its client keeps only plumbing.
            is_client = inspect.getattr_static(value, "base_url", None) is not None
            texts = {name: each for name, each in attributes.items() if type(each) is str}
            attributes = {} if is_client else texts
        hashes = {
            self.named(f".{name}", each)
            for name, each in attributes.items()
            if self._is_snapshot or not _is_generated(kind, name, each)
        }
        return sorted(hashes - {""})

    def _portable(self, text: str) -> str:
        """Drop API keys and, from a fingerprint, absolute paths and a local server's port."""
        for secret in self._credentials.forms:
            text = text.replace(secret, "")
        if self._is_snapshot:
            return text
        is_path = os.path.isabs(text) and len(PurePath(text).parts) > 2 and "\n" not in text
        return "" if is_path else _LOCAL_SERVER.sub("", text)


def _is_fixed(value: Any) -> bool:
    return callable(value) or type(value) in (*IMMUTABLE, tuple, frozenset, re.Pattern)


def _is_generated(kind: type, name: str, value: Any) -> bool:
    """Say whether this is a cached property, or a field such as an id that a factory fills in."""
    if type(inspect.getattr_static(kind, name, None)).__name__ == "cached_property":
        return True
    fields = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "__pydantic_fields__", {})
    factory = getattr(fields.get(name), "default_factory", None)
    is_container = objects.items_of(value) is not None or fields_of(value) is not None
    return factory not in (None, dataclasses.MISSING) and not is_container


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(each) if inspect.iscode(each) else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _hash(description: Any) -> str:
    return xxh3_64_hexdigest(canonical(description))
