"""Pass a row's input to a task as arguments. The signature is read once, never for each row."""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any, ForwardRef, get_args

from evaldeco.dsl.signatures import declared_signature
from evaldeco.errors import EvaldecoError, suggest

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


def is_required(parameter: Parameter) -> bool:
    return parameter.kind not in _VARIADIC and parameter.default is Parameter.empty


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature, with each annotation resolved if it can be, or else left as text."""
    try:
        signature = declared_signature(function)
    except ValueError:  # Some builtins have none.
        return inspect.Signature([Parameter("input", Parameter.POSITIONAL_ONLY)])
    inner = inspect.unwrap(getattr(function, "func", function))
    module = sys.modules.get(getattr(inner, "__module__", ""))
    names = getattr(inner, "__globals__", None) or getattr(module, "__dict__", {})

    def resolved(annotation: Any) -> Any:
        if isinstance(annotation, ForwardRef):
            return annotation.__forward_arg__
        with suppress(Exception):
            return eval(annotation, names) if isinstance(annotation, str) else annotation
        return annotation

    return signature.replace(
        parameters=[
            p.replace(annotation=resolved(p.annotation)) for p in signature.parameters.values()
        ],
        return_annotation=resolved(signature.return_annotation),
    )


class BoundTask:
    """A bound task is a function whose signature has been checked and can take rows' inputs."""

    def __init__(
        self,
        function: Callable[..., Any],
        params: Mapping[str, Any],
        label: str,
        fixtures: Collection[str] = (),
    ) -> None:
        """Check the function. `label` begins each message, and every call is given `params`."""
        self.function = function
        self.is_async = is_async(function)
        self.signature = signature_of(function)
        self._label = label
        self._params = dict(params)
        declared = self.signature.parameters
        kinds = {parameter.kind for parameter in declared.values()}
        self.fixtures = [name for name in declared if name in fixtures]
        """The task asks for these fixtures, so no row's input fills them."""
        self.parameters = {
            name: parameter
            for name, parameter in declared.items()
            if parameter.kind not in _VARIADIC and name not in params and name not in fixtures
        }
        self._any_keyword = Parameter.VAR_KEYWORD in kinds
        self._keywords = {n for n, p in self.parameters.items() if p.kind != p.POSITIONAL_ONLY}
        self._required = {n for n, p in self.parameters.items() if p.default is p.empty}
        self._check(any_argument=bool(kinds.intersection(_VARIADIC)))

        # The parameter that takes an input as the one argument, if it must be named.
        sole = next(iter(self._required or self.parameters), None)
        self._takes_one = len(self._required) <= 1 and bool(
            sole or Parameter.VAR_POSITIONAL in kinds
        )
        leads = sole == next(iter(declared)) and declared[sole].kind != Parameter.KEYWORD_ONLY
        self._sole_keyword = None if leads else sole

    @property
    def output_type(self) -> Any:
        """Return the output's declared type. It is `str` for a generator of text chunks."""
        returns = self.signature.return_annotation
        function = inspect.unwrap(self.function)
        streams = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        return str if streams and get_args(returns)[:1] == (str,) else returns

    def _check(self, any_argument: bool) -> None:
        declared = self.signature.parameters
        for name in self._params:
            if name not in declared and not self._any_keyword:
                raise EvaldecoError(
                    f"{self._label} has no parameter {name!r} for its params."
                    f"{suggest(name, declared)}"
                )
        is_method = next(iter(self.parameters), None) in ("self", "cls")
        if is_method and len(self._required) > 1:  # Otherwise the input is the instance.
            raise EvaldecoError(
                f"{self._label} is a method without an instance. "
                "Register a bound one: eval_case(instance.method)."
            )
        if not self.parameters and not any_argument:
            raise EvaldecoError(f"{self._label} has no parameter to take a row's input.")

    def arguments(self, input: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the arguments and keywords with which to call the task on this input."""
        if type(input) is not str and isinstance(input, Mapping) and self._names_parameters(input):
            return (), {**input, **self._params}
        if not self._takes_one:
            raise EvaldecoError(self._mismatch(input))
        if self._sole_keyword:
            return (), {self._sole_keyword: input, **self._params}
        return (input,), self._params

    def _names_parameters(self, input: Mapping[Any, Any]) -> bool:
        keys = input.keys()
        if not keys >= self._required:
            return False
        return keys <= self._keywords or (
            self._any_keyword and all(isinstance(key, str) for key in keys)
        )

    def _mismatch(self, input: Any) -> str:
        takes = f"{self._label} takes ({', '.join(self.parameters) or 'keywords'})"
        if not isinstance(input, Mapping):
            return (
                f"{takes}, but the row's input is one {type(input).__name__}. "
                "Make it a mapping from parameter names to values."
            )
        if unknown := [key for key in input if key not in self._keywords]:
            hint = suggest(str(unknown[0]), self._keywords)
            return f"{takes}, but the row's input has the key {unknown[0]!r}.{hint}"
        missing = [name for name in self.parameters if name in self._required - input.keys()]
        return f"{takes}, but the row's input lacks {', '.join(map(repr, missing))}."
