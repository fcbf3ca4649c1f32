"""Define what happened to a row. Users' values are held as JSON, fixed when they were seen."""

from typing import Literal, NamedTuple

from msgspec import Raw, Struct, json

from evaldeco.records.json_object import JsonObject
from evaldeco.records.models import Models

Status = Literal["ok", "failed", "error"]

TrialScores = dict[str, float | None]
"""Scores go by scorer. None marks an error, and a scorer whose `assume` was false is absent."""

SPENDERS = ("task", "judge", "simulator")
"""These name the items of `spends`, in a trial and in an eval's totals."""

ABSENT = Raw()
NULL = Raw(b"null")
EXPECTED_DIGEST_LENGTH = 8
REPEAT_MARK = "~"
CHECKS = "checks"
"""A row's own checks together make one score, which has this name."""


class Failure(Struct, frozen=True, omit_defaults=True):
    type: str
    message: str
    place: str = ""
    traceback: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.type, self.message)))


class Spend(Struct, JsonObject, frozen=True):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    """The cost is in US dollars, or None when the price of any call is unknown."""
    uncounted_calls: int = 0
    """The server reported no usage for these calls, so their tokens are not in the counts."""
    replayed_calls: int = 0
    replayed_cost: float = 0.0
    """This part of `cost` was not paid, since those calls were replayed from the cache."""

    @property
    def paid(self) -> float | None:
        """Return what the calls that were really made cost, or None if that is unknown."""
        if self.replayed_calls == self.calls:
            return 0.0
        return None if self.cost is None else self.cost - self.replayed_cost


class Trial(Struct, omit_defaults=True, gc=False):
    output: Raw
    duration_ms: float
    """The duration covers the task's last attempt, without the scorers."""
    scores: TrialScores
    number: int = 0
    error: Failure | None = None
    scorer_errors: dict[str, Failure] | None = None
    scorer_metadata: dict[str, Raw] | None = None
    attempts: int = 1
    cache_hits: int = 0
    reused: bool = False
    """The output comes from an earlier run."""
    trace: Raw = ABSENT
    task_spend: Spend | None = None
    judge_spend: Spend | None = None
    models: Models | None = None
    """The task called these models."""
    cached_functions: dict[str, bool] | None = None
    """Each bare `@cached` function that ran is named, with whether it made a model request."""
    replayed: bool = False
    """The task took something from the cache, so its duration is not the app's."""
    base: "Trial | None" = None
    """A recheck against a git revision has that revision's fresh trial of the row here."""
    simulator_spend: Spend | None = None

    @property
    def spends(self) -> tuple[Spend | None, ...]:
        return self.task_spend, self.judge_spend, self.simulator_spend


class RowResult(Struct, omit_defaults=True, gc=False):
    position: int
    id: str
    digest: str
    """The digest joins a hash of the input, unless the id is that, to a hash of `expected`."""
    input: Raw
    metadata: Raw
    trials: list[Trial]
    expected: Raw = ABSENT

    @property
    def has_given_id(self) -> bool:
        return len(self.digest) > EXPECTED_DIGEST_LENGTH

    @property
    def has_error(self) -> bool:
        return any([trial.error or trial.scorer_errors for trial in self.trials])  # noqa: C419

    @property
    def duration_ms(self) -> float:
        trials = self.trials
        if len(trials) == 1:
            return trials[0].duration_ms
        return round(sum([trial.duration_ms for trial in trials]) / len(trials), 2)


class RowScores(Struct, frozen=True, gc=False):
    """A comparison needs only this much of a row."""

    position: int
    id: str
    digest: str
    scores: str
    """The scores are JSON for a list of TrialScores, decoded once for all rows that share it."""
    has_error: bool = False

    @property
    def has_given_id(self) -> bool:
        return len(self.digest) > EXPECTED_DIGEST_LENGTH


class Grade(NamedTuple):
    status: Status
    score: float | None
    means: dict[str, float]
    """Each scorer that scored any of the trials has its mean over them."""
    flaky: bool
    short: bool
    """A mean is under its scorer's threshold or, where there is none, under 1."""


def reason_in(metadata: Raw | None) -> str:
    """Return what a scorer's metadata says about its score, as a `reason` or a `rationale`."""
    fields = json.decode(metadata or NULL)
    reason = isinstance(fields, dict) and (fields.get("reason") or fields.get("rationale"))
    return reason if isinstance(reason, str) else ""


def same_input(digest: str, other: str) -> bool:
    return digest[:-EXPECTED_DIGEST_LENGTH] == other[:-EXPECTED_DIGEST_LENGTH]
