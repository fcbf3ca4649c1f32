"""Read what a scorer asks for, and make whatever it returns into a score or a failure."""

import math
import reprlib
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from evaldeco.collect.binding import VARIADIC, is_async, signature_of
from evaldeco.collect.settings import is_list, is_number
from evaldeco.dsl.scorer import Scorer, ScorerError
from evaldeco.errors import EvaldecoError, suggest
from evaldeco.records.values import encodable

OFFERED = ("input", "output", "expected", "metadata", "trace")
ROUNDING_SLACK = 1e-6
"""A score may be this far out of range, as a cosine computed in 32-bit floats can be."""


class InvalidScore(ScorerError):
    """The scorer returned something that is not a score."""


class BoundScorer:
    """A bound scorer is one whose signature and options have been checked."""

    def __init__(self, part: Scorer[..., Any]) -> None:
        self.part = part
        self.name = encodable(part.name)
        self.function = part.function
        self.is_async = is_async(part.function)
        self.signature = signature_of(part.function)
        self._check()
        parameters = self.signature.parameters
        asks = [name for name in parameters if name in OFFERED]
        if any(parameter.kind == Parameter.VAR_KEYWORD for parameter in parameters.values()):
            asks += [name for name in ("input", "output", "expected") if name not in asks]
        self.asks = tuple(asks)
        default = parameters["expected"].default if "expected" in parameters else None
        self.absent_expected = None if default is Parameter.empty else default
        scale: tuple[float, float] = part.scale or (0, 1)
        self._worst, self._best = float(scale[0]), float(scale[1])

    def _check(self) -> None:
        part = self.part
        label = f"{part.place}: scorer {part.name!r}"
        if part.name == "<lambda>":
            raise EvaldecoError(
                f"{part.place}: a lambda needs a name to be a scorer, since its name is its "
                'identity across runs. Write scorers={"my_name": lambda ...}.'
            )
        required = {
            name: parameter
            for name, parameter in self.signature.parameters.items()
            if parameter.kind not in VARIADIC and parameter.default is Parameter.empty
        }
        ours = str(getattr(part.function, "__module__", "")).startswith("evaldeco.scorers")
        if isinstance(part.function, type) or (ours and required.keys() - OFFERED):
            raise EvaldecoError(f"{label} builds a scorer, so call it: {part.name}(...).")
        for name, parameter in required.items():
            if name not in OFFERED:
                raise EvaldecoError(
                    f"{label} asks for {name!r}.{suggest(name, OFFERED)}\n"
                    f"A scorer can take: {', '.join(OFFERED)}."
                )
            if parameter.kind == Parameter.POSITIONAL_ONLY:
                raise EvaldecoError(f"{label} must take {name!r} by keyword.")
        if part.threshold is not None and not is_number(part.threshold, 0, 1):
            raise EvaldecoError(
                f"{label} has threshold={part.threshold!r}. A threshold is from 0 to 1, "
                "and applies after `scale`."
            )
        if part.scale is not None and not _is_scale(part.scale):
            raise EvaldecoError(
                f"{label} has scale={part.scale!r}. A scale is two different numbers, "
                "(worst, best)."
            )

    def interpret(self, returned: Any) -> tuple[float, Any]:
        """Return the score from 0 to 1 and its metadata, or raise InvalidScore."""
        metadata = None
        kind = type(returned)
        if kind is not bool and kind is not float and kind is not int:
            returned, metadata = _unwrap(returned)
        score: float = (returned - self._worst) / (self._best - self._worst)
        if 0 < score <= 1:
            return score, metadata
        if -ROUNDING_SLACK <= score <= 1 + ROUNDING_SLACK:
            return float(score > 1), metadata
        hint = "" if math.isnan(score) else " For another range, pass scale=(worst, best)."
        span = f"{self._worst:g} to {self._best:g}"
        raise InvalidScore(f"returned {returned:g}, which is not from {span}.{hint}", metadata)


def _is_scale(scale: Any) -> bool:
    if not is_list(scale) or len(scale) != 2:
        return False
    return all(is_number(end, -1e308, 1e308) for end in scale) and len(set(scale)) == 2


def _unwrap(returned: Any) -> tuple[float, Any]:
    score, metadata = returned, None
    if isinstance(returned, Mapping):
        score, metadata = returned.get("score", returned), returned.get("metadata")
    elif hasattr(returned, "score"):
        score, metadata = returned.score, getattr(returned, "metadata", None)
    # numpy's numbers and bools have `__float__`, but so do its text and its arrays.
    if hasattr(score, "__float__") and not isinstance(score, str) and not getattr(score, "ndim", 0):
        return float(score), metadata
    hint = (
        "To skip a row, call assume(False)." if score is None else "A score is a bool or a number."
    )
    raise InvalidScore(f"returned {reprlib.repr(score)}. {hint}", metadata)
