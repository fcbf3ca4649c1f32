"""Check a fixture's signature, and make its context manager for a row."""

import inspect
from collections.abc import Callable, Collection
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from evaldeco.collect.binding import is_async, is_required, signature_of
from evaldeco.collect.bound_scorer import OFFERED_TO_SCORERS
from evaldeco.errors import EvaldecoError, suggest

OFFERED_TO_FIXTURES = ("input", "metadata")
"""A fixture never sees `expected`, since the task could read it there."""


class BoundFixture:
    """A bound fixture is a function that gives a context manager, and what it asks of the row."""

    def __init__(
        self, name: str, function: Callable[..., Any], params: Collection[str], eval_label: str
    ) -> None:
        label = f"{eval_label}: fixture {name!r}"
        if name in OFFERED_TO_SCORERS or name in params:
            raise EvaldecoError(f"{label} has a name that is already an argument. Rename it.")
        if is_async(function):
            raise EvaldecoError(f"{label} must yield its value, not return it.")
        if hasattr(type(function), "__enter__") or hasattr(type(function), "__aenter__"):
            raise EvaldecoError(
                f"{label} is one context manager, and each trial needs its own. "
                "Pass the function that makes it, without calling it."
            )
        parameters = signature_of(function).parameters
        for asked, parameter in parameters.items():
            if is_required(parameter) and asked not in OFFERED_TO_FIXTURES:
                raise EvaldecoError(
                    f"{label} asks for {asked!r}.{suggest(asked, OFFERED_TO_FIXTURES)}\n"
                    f"A fixture can take: {', '.join(OFFERED_TO_FIXTURES)}."
                )
        self.name = name
        self.asks = [asked for asked in parameters if asked in OFFERED_TO_FIXTURES]
        self.is_async = inspect.isasyncgenfunction(inspect.unwrap(function)) or hasattr(
            function, "__aenter__"
        )
        """A fixture that is known to be async is made on the event loop, which it may need."""
        self.make: Callable[..., Any] = function
        if inspect.isgeneratorfunction(function):
            self.make = contextmanager(function)
        elif inspect.isasyncgenfunction(function):
            self.make = asynccontextmanager(function)
