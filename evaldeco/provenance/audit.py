"""Share one audit hook among all that listen to Python's audit events.

A hook can never be removed, so it is added on first need and returns at once when nobody listens.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

Handlers = Mapping[str, Callable[..., None]]
"""Each event's name is mapped to the function that is called with the event's arguments."""

_handlers: dict[str, tuple[Callable[..., None], ...]] = {}


@contextmanager
def listening(handlers: Handlers) -> Iterator[None]:
    """Call the handlers for their events, on whichever thread those happen, until the end."""
    listen(handlers)
    try:
        yield
    finally:
        for event, handler in handlers.items():
            if others := tuple(each for each in _handlers[event] if each is not handler):
                _handlers[event] = others
            else:
                del _handlers[event]


def listen(handlers: Handlers) -> None:
    """Call the handlers for their events from now until the process ends."""
    _add_hook()
    for event, handler in handlers.items():
        _handlers[event] = (*_handlers.get(event, ()), handler)


@cache
def _add_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _handlers:
        for handler in _handlers.get(event, ()):
            # An error here, such as a working folder that is gone, would surface in user code.
            with suppress(OSError, TypeError, ValueError):
                handler(*arguments)
