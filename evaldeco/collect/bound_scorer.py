"""Read what a scorer asks for, and make whatever it returns into a score or a failure."""

import math
import reprlib
import sys
from collections.abc import Collection, Mapping
from inspect import Parameter
from typing import Any

from evaldeco.collect.binding import is_async, is_required, signature_of
from evaldeco.collect.settings import is_list, is_number
from evaldeco.dsl.scorer import Score, Scorer, ScorerError
from evaldeco.errors import EvaldecoError, suggest
from evaldeco.records.values import encodable, fields_of

OFFERED_TO_SCORERS = ("input", "output", "expected", "metadata", "trace", "duration_ms")
ROUNDING_SLACK = 1e-6
"""A score may be this far out of range, as a cosine computed in 32-bit floats can be."""


class InvalidScore(ScorerError):
    """The scorer returned something that is not a score."""


class BoundScorer:
    """A bound scorer is one whose signature and options have been checked."""

    def __init__(self, part: Scorer[..., Any], fixtures: Collection[str] = ()) -> None:
        self.part = part
        self.name = encodable(part.name)
        self.function = part.function
        self.is_async = is_async(part.function)
        self.signature = signature_of(part.function)
        self.gives_several = part.scores is not None
        self._only_asserts = self.signature.return_annotation in (None, "None")
        self._check([*OFFERED_TO_SCORERS, *fixtures])
        self.names = tuple(map(encodable, part.scores or [part.name]))
        """One call gives the scores with these names."""
        parameters = self.signature.parameters
        self.fixtures = tuple(name for name in parameters if name in fixtures)
        asks = [name for name in parameters if name in OFFERED_TO_SCORERS]
        if any(parameter.kind == Parameter.VAR_KEYWORD for parameter in parameters.values()):
            asks += [name for name in ("input", "output", "expected") if name not in asks]
        self.asks = tuple(asks)
        default = parameters["expected"].default if "expected" in parameters else None
        self.absent_expected = None if default is Parameter.empty else default
        self.is_unscaled = part.scale is None
        scale: tuple[float, float] = part.scale or (0, 1)
        self._worst, self._best = float(scale[0]), float(scale[1])

    def _check(self, offered: list[str]) -> None:
        part = self.part
        label = f"{part.place}: scorer {part.name!r}"
        if part.name == "<lambda>" and not self.gives_several:
            raise EvaldecoError(
                f"{part.place}: a lambda needs a name to be a scorer, since its name is its "
                'identity across runs. Write scorers={"my_name": lambda ...}.'
            )
        required = {
            name: parameter
            for name, parameter in self.signature.parameters.items()
            if is_required(parameter)
        }
        ours = str(getattr(part.function, "__module__", "")).startswith("evaldeco.scorers")
        if isinstance(part.function, type) or (ours and required.keys() - OFFERED_TO_SCORERS):
            raise EvaldecoError(f"{label} builds a scorer, so call it: {part.name}(...).")
        for name, parameter in required.items():
            if name not in offered:
                raise EvaldecoError(
                    f"{label} asks for {name!r}.{suggest(name, offered)}\n"
                    f"A scorer can take: {', '.join(offered)}."
                )
            if parameter.kind == Parameter.POSITIONAL_ONLY:
                raise EvaldecoError(f"{label} must take {name!r} by keyword.")
        check_threshold_and_scale(part.threshold, part.scale, label)
        if self.gives_several and not _are_names(part.scores):
            raise EvaldecoError(
                f"{label} has scores={part.scores!r}. It takes a list of different names, "
                'such as ["accuracy", "tone"].'
            )
        if self._only_asserts and sys.flags.optimize:
            raise EvaldecoError(
                f"{label} could never fail, since Python's -O or PYTHONOPTIMIZE removes its "
                "assertions. Run without that."
            )

    def split(self, returned: Any) -> tuple[dict[str, Any], dict[Any, Any]]:
        """Return the value of each score, and the other keys, which are metadata for them all.

        The value of a score that is absent is the error to record for it.
        """
        fields = dict(returned) if isinstance(returned, Mapping) else fields_of(returned)
        if fields is None:
            raise InvalidScore(
                f"returned {reprlib.repr(returned)}, not a mapping with {', '.join(self.names)}."
            )
        absent = [name for name in self.names if name not in fields]
        values = {name: fields.pop(name) for name in self.names if name in fields}
        for name in absent:
            hint = suggest(name, map(str, fields))
            values[name] = InvalidScore(f"returned no score {name!r}.{hint}", fields or None)
        return values, fields

    def interpret(self, returned: Any, shared: Any = None) -> tuple[float, Any]:
        """Return the score from 0 to 1 and its metadata, or raise InvalidScore."""
        metadata = None
        kind = type(returned)
        if kind is not bool and kind is not float and kind is not int:
            if returned is None and self._only_asserts:
                return 1.0, None
            returned, metadata = _unwrap(returned)
        if shared:
            metadata = _merged(shared, metadata)
        score: float = (returned - self._worst) / (self._best - self._worst)
        if 0 < score <= 1:
            return score, metadata
        if -ROUNDING_SLACK <= score <= 1 + ROUNDING_SLACK:
            return float(score > 1), metadata
        hint = "" if math.isnan(score) else " For another range, pass scale=(worst, best)."
        span = f"{self._worst:g} to {self._best:g}"
        raise InvalidScore(f"returned {returned:g}, which is not from {span}.{hint}", metadata)


def check_threshold_and_scale(threshold: Any, scale: Any, label: str) -> None:
    if threshold is not None and not is_number(threshold, 0, 1):
        raise EvaldecoError(
            f"{label} has threshold={threshold!r}. A threshold is from 0 to 1, "
            "and applies after `scale`."
        )
    if scale is not None and not _is_scale(scale):
        raise EvaldecoError(
            f"{label} has scale={scale!r}. A scale is two different numbers, (worst, best)."
        )


def _is_scale(scale: Any) -> bool:
    if not is_list(scale) or len(scale) != 2:
        return False
    return all(is_number(end, -1e308, 1e308) for end in scale) and len(set(scale)) == 2


def _are_names(names: Any) -> bool:
    if isinstance(names, Mapping):
        return is_list(names.values(), str) and _are_names(list(names))
    is_ordered = isinstance(names, list | tuple)
    return is_ordered and is_list(names, str) and all(names) and len(set(names)) == len(names) > 0


def _merged(fields: Mapping[Any, Any], metadata: Any) -> Any:
    """Return the metadata, with the further fields that stood beside a score."""
    if not fields:
        return metadata
    if metadata is None or isinstance(metadata, Mapping):
        return {**fields, **(metadata or {})}
    return {**fields, "metadata": metadata}


def _unwrap(returned: Any) -> tuple[float, Any]:
    score, metadata = returned, None
    if type(returned) is Score:
        score, metadata = returned
    elif isinstance(returned, Mapping):
        fields = dict(returned)
        score = fields.pop("score", returned)
        metadata = _merged(fields, fields.pop("metadata", None))
    elif hasattr(returned, "score") and hasattr(returned, "metadata"):
        score, metadata = returned.score, returned.metadata
    elif hasattr(returned, "score"):
        others = {key: each for key, each in (fields_of(returned) or {}).items() if key != "score"}
        score, metadata = returned.score, others or None
    # numpy's numbers and bools have `__float__`, but so do its text and its arrays.
    if hasattr(score, "__float__") and not isinstance(score, str) and not getattr(score, "ndim", 0):
        return float(score), metadata
    if score is None:
        hint = "To skip a row, call assume(False). If the scorer only asserts, mark it `-> None`."
    elif isinstance(score, Mapping):
        hint = 'It has no "score". For several scores, name them: @scorer(scores=[...]).'
    else:
        hint = "A score is a bool or a number."
    raise InvalidScore(f"returned {reprlib.repr(score)}. {hint}", metadata)
