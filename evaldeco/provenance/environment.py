"""Observe which environment variables the user's code asks for by name."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any

from xxhash import xxh32_hexdigest

from evaldeco.provenance.modules import is_users_class
from evaldeco.records.credentials import without_credential
from evaldeco.user_code import is_users_file

_LOOKUP_MODULES = ("os", "collections.abc")


def value_hash(name: str, environment: Mapping[str, str]) -> str:
    """Hash a variable's value. A credential counts as unset, since a new key is the same app."""
    value = without_credential(name, environment.get(name, ""))
    return xxh32_hexdigest(os.fsencode(value))


@contextmanager
def watching_variables(on_read: Callable[[str], None]) -> Iterator[None]:
    """Call `on_read` with the name of each variable that the user's code reads, on any thread."""
    plain: Any = type(os.environ)
    last_listing = threading.local()

    # `super()` would raise on a thread that is inside a method when the watching ends.
    class Watched(plain):  # type: ignore[misc]
        def __iter__(self) -> Iterator[str]:
            names = list(plain.__iter__(self))
            last_listing.names = {name: name for name in names}
            for name in _declared_settings(names, sys._getframe(1)):
                on_read(name)
            return iter(names)

        def __getitem__(self, name: str) -> Any:
            # A copy of the whole environment looks up the very strings that were just listed.
            is_copying = getattr(last_listing, "names", {}).get(name) is name
            if not is_copying and _is_asked_by_user(name, sys._getframe(1)):
                on_read(name)
            return plain.__getitem__(self, name)

    environ = os.environ
    environ.__class__ = Watched
    try:
        yield
    finally:
        environ.__class__ = plain


def _is_asked_by_user(name: str, frame: FrameType | None) -> bool:
    """Say whether the user's code reads the variable, or names it to a library that does."""
    is_direct = True
    while frame and not is_users_file(frame.f_code.co_filename):
        is_direct = is_direct and frame.f_globals.get("__name__") in _LOOKUP_MODULES
        frame = frame.f_back
    return frame is not None and (is_direct or name in frame.f_code.co_consts)


def _declared_settings(names: list[str], frame: FrameType | None) -> list[str]:
    """Return the variables of a pydantic-settings class that is copying the whole environment."""
    while frame and "pydantic_settings" in sys.modules:
        if frame.f_globals.get("__name__", "").startswith("pydantic_settings."):
            kind = getattr(frame.f_locals.get("self"), "settings_cls", None)
            if kind and is_users_class(kind):
                prefix = kind.model_config.get("env_prefix", "")
                stems = [
                    (alias if isinstance(alias := field.validation_alias, str) else prefix + name)
                    for name, field in kind.model_fields.items()
                ]
                stems = [stem.upper() for stem in stems]
                starts = tuple(f"{stem}_" for stem in stems)  # Nested fields have longer names.
                return [*stems, *(name for name in names if f"{name}_".upper().startswith(starts))]
        frame = frame.f_back
    return []
