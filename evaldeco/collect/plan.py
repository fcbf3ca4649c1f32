"""Make a declared eval into a plan, finding every mistake before any call is paid for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from evaldeco.collect.binding import BoundTask
from evaldeco.collect.bound_fixture import BoundFixture
from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.collect.settings import RULES, Settings, float_or_none
from evaldeco.dsl.metric import Metrics, as_metrics
from evaldeco.dsl.options import check_options
from evaldeco.dsl.registry import EvalCase, defined_as, name_of
from evaldeco.errors import EvaldecoError
from evaldeco.provenance.fingerprint import fingerprint
from evaldeco.records.copying import IMMUTABLE
from evaldeco.records.failures import load_error_from, storable
from evaldeco.records.identity import canonical
from evaldeco.records.restoring import classes_in
from evaldeco.records.rows import CHECKS, TrialScores
from evaldeco.records.runs import EvalDefinition, LoadError, ScorerInfo
from evaldeco.records.values import encodable

if TYPE_CHECKING:
    from evaldeco.collect.bound_metric import BoundMetric


class Plan(Struct, frozen=True, dict=True, eq=False):
    """A plan is an eval that is checked and ready to run, with one value for each param."""

    case: EvalCase
    definition: EvalDefinition
    settings: Settings
    task: BoundTask
    scorers: tuple[BoundScorer, ...]
    params_hash: str
    """The cache tells the eval's variants apart by this hash."""
    fixtures: tuple[BoundFixture, ...] = ()
    metrics: "tuple[BoundMetric, ...]" = ()

    @property
    def name(self) -> str:
        return self.definition.name

    @cached_property
    def score_names(self) -> list[str]:
        """Return the name of each score that a trial may have. Any row may bring checks."""
        return list(self.crash_scores(has_checks=True))

    def crash_scores(self, has_checks: bool) -> TrialScores:
        """Return a 0 for every scorer, so that a crash never raises a mean."""
        zeros: TrialScores = {scorer.name: 0.0 for scorer in self.definition.scorers}
        return {**zeros, CHECKS: 0.0} if has_checks else zeros

    @cached_property
    def classes(self) -> dict[str, type]:
        """Return, by name, the annotated classes as which stored values may be rebuilt."""
        signatures = [self.task.signature, *(scorer.signature for scorer in self.scorers)]
        parameters = [p.annotation for each in signatures for p in each.parameters.values()]
        return classes_in([*parameters, self.task.signature.return_annotation])


def plan_all(
    cases: Iterable[EvalCase], defaults: Mapping[str, Any], flags: Mapping[str, Any]
) -> tuple[list[Plan], list[LoadError]]:
    """Return the plans of the sound evals, and an error for each of the others."""
    plans, errors = [], []
    for case in cases:
        try:
            plans += list(plans_of(case, defaults, flags))
        except Exception as error:
            errors.append(load_error_from(error, case.place, encodable(case.name)))
    for name, count in Counter(plan.name for plan in plans).items():
        if count > 1:
            first, *others = [str(plan.case.place) for plan in plans if plan.name == name]
            message = f"{first}: the eval name {name!r} is also used at {', '.join(others)}."
            errors.append(LoadError(f"{message} Tell them apart with name=...", name))
            plans = [plan for plan in plans if plan.name != name]
    return plans, errors


def plans_of(
    case: EvalCase, defaults: Mapping[str, Any], flags: Mapping[str, Any]
) -> Iterator[Plan]:
    """Yield a plan for each combination of the eval's `params`."""
    if case.is_decorated:  # The eval is of what the application calls.
        case = case._replace(task=defined_as(case.task) or case.task)
    label = f"{case.place}: eval {case.name!r}"
    check_options(case.options, RULES, label, also=("name", "data", "scorers"))
    settings = Settings(**{**defaults, **case.options, **flags})
    if not case.datasets:
        raise EvaldecoError(f"{label} has no dataset. Add @dataset(...) or data=.")
    fixtures = tuple(
        BoundFixture(*each, settings.params, label) for each in settings.fixtures.items()
    )
    scorers = tuple(BoundScorer(part, settings.fixtures) for part in case.scorers)
    infos = tuple(info for scorer in scorers for info in _describe(scorer))
    for name, count in Counter(info.name for info in infos).items():
        if count > 1:
            raise EvaldecoError(
                f"{label} has {count} scorers named {name!r}. Tell them apart with "
                "scorer(..., name=...), or by the names in `scores` or `criteria`."
            )
    metrics = _bound_metrics(settings.metrics, infos, label)
    for named in product(*map(_named_values, settings.params.values())):
        params = {key: value for key, (_, value) in zip(settings.params, named, strict=True)}
        shown = {key: storable(name) for key, (name, _) in zip(settings.params, named, strict=True)}
        suffix = ",".join(f"{key}={value}" for key, value in shown.items())
        definition = EvalDefinition(
            name=encodable(f"{case.name}[{suffix}]" if suffix else case.name),
            task_fingerprint=fingerprint(case.task, {**params, **settings.fixtures}),
            scorers=infos,
            metrics=tuple(each.info for each in metrics),
            trials=settings.trials,
            min_score=float_or_none(settings.min_score),
            max_errors=float(settings.max_errors),
            max_cost=float_or_none(settings.max_cost),
            max_p95_ms=float_or_none(settings.max_p95_ms),
            place=encodable(str(case.place)),
            tags=tuple(settings.tags),
            params=shown,
        )
        params_hash = suffix + fingerprint(params) if params else ""
        task = BoundTask(
            case.task, params, f"{case.place}: task {name_of(case.task)!r}", settings.fixtures
        )
        yield Plan(case, definition, settings, task, scorers, params_hash, fixtures, metrics)


def _bound_metrics(
    metrics: Metrics, scorers: Iterable[ScorerInfo], label: str
) -> "tuple[BoundMetric, ...]":
    if not metrics:
        return ()
    from evaldeco.collect.bound_metric import BoundMetric

    bound = tuple(map(BoundMetric, as_metrics(metrics)))
    names = [each.info.name for each in bound] + [each.name for each in scorers]
    for name, count in Counter(names).items():
        if count > 1:
            raise EvaldecoError(
                f"{label} has {count} metrics or scorers named {name!r}. "
                "Tell them apart with metric(..., name=...)."
            )
    return bound


def _describe(scorer: BoundScorer) -> Iterator[ScorerInfo]:
    """Yield a record for each score that the scorer gives."""
    part = scorer.part
    code = fingerprint(part.function, part.scale and list(map(float, part.scale)))
    threshold = float_or_none(part.threshold)
    descriptions = part.scores if isinstance(part.scores, Mapping) else {}
    for name in scorer.names:
        yield ScorerInfo(name, code, threshold, encodable(descriptions.get(name, part.description)))


def _named_values(values: Iterable[Any] | Mapping[str, Any]) -> list[tuple[str, Any]]:
    if isinstance(values, Mapping):
        return list(values.items())
    return [(_short_name(value), value) for value in values]


def _short_name(value: Any) -> str:
    """Name a param's value in the same way in every process, since the eval's name holds it."""
    if type(value) in IMMUTABLE:
        return str(value)
    if isinstance(value, set | frozenset):
        return canonical(sorted(value, key=canonical)).decode()
    return name_of(value) if " at 0x" in str(value) or hasattr(value, "__name__") else str(value)
