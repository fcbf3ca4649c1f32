"""Bind the checks that a row carries under its `scorers` key."""

from collections.abc import Collection, Mapping
from typing import Any

from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.collect.plan import Plan
from evaldeco.collect.settings import is_list
from evaldeco.dsl.scorer import Scorer, as_scorers, scorer
from evaldeco.errors import EvaldecoError
from evaldeco.provenance.fingerprint import fingerprint
from evaldeco.records.identity import canonical
from evaldeco.records.rows import CHECKS

KEY = "scorers"
REMEMBERED_CHECKS = 1000


def take_checks(
    metadata: Mapping[Any, Any], plan: Plan, row_label: str
) -> tuple[tuple[BoundScorer, ...], Mapping[Any, Any]]:
    """Return the row's checks, and its metadata without them."""
    if not (parts := _parts_in(metadata.get(KEY), row_label)):
        if not plan.scorers:
            raise EvaldecoError(
                f"{plan.case.place}: eval {plan.case.name!r} has no scorer. Add @scorer(...) or "
                f"scorers=, or give every row its own {KEY!r}."
            )
        return (), metadata
    if any(CHECKS in each.names for each in plan.scorers):
        raise EvaldecoError(
            f"{row_label} has its own scorers, which are scored together as {CHECKS!r}. "
            "Rename the eval's scorer of that name."
        )
    try:
        checks = tuple(BoundScorer(part, plan.settings.fixtures) for part in parts)
    except EvaldecoError as error:
        raise EvaldecoError(f"{row_label} has a check that cannot run.\n{error}") from None
    return checks, {key: value for key, value in metadata.items() if key != KEY}


def _parts_in(value: Any, row_label: str) -> list[Scorer[..., Any]]:
    """Return the scorers in the value. It has none if it is data, such as a column of text."""
    many = value.values() if isinstance(value, Mapping) else value if is_list(value) else [value]
    if not any(map(callable, many)):
        return []
    if strays := [each for each in many if not callable(each)]:
        raise EvaldecoError(f"{row_label} has {strays[0]!r} among its {KEY!r}, which is no scorer.")
    return [
        scorer(part, name=f"check {number}") if part.name == "<lambda>" else part
        for number, part in enumerate(as_scorers(value), 1)
    ]


class CheckFingerprints:
    """Fingerprint the checks of one eval's rows, and a function that many rows share only once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str]] = {}
        """By its id, each function is kept with its fingerprint, so no other gets that id."""

    def of(self, checks: Collection[BoundScorer]) -> bytes:
        """Return bytes that change when a check is edited, but not when checks are reordered."""
        return b" ".join(sorted(self._of_one(check.part) for check in checks))

    def _of_one(self, part: Scorer[..., Any]) -> bytes:
        if id(part.function) not in self._known:
            if len(self._known) >= REMEMBERED_CHECKS:
                self._known.clear()
            self._known[id(part.function)] = part.function, fingerprint(part.function)
        options = [part.scale, part.threshold, sorted(part.scores or ())]
        return canonical([self._known[id(part.function)][1], *options])
