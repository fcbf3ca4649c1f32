"""Work out and check what a run is to do, before any call is paid for."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from evaldeco.analysis.grading import refuse_if_unfit_as_baseline
from evaldeco.collect.collection import Collected, collect
from evaldeco.collect.plan import Plan
from evaldeco.config import Project
from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError
from evaldeco.execute.backend import Backend
from evaldeco.execute.local import LocalExecutor
from evaldeco.provenance.git import git_state
from evaldeco.records.runs import GitState, LoadError, Run, Selection
from evaldeco.records.source import RunData
from evaldeco.records.values import encodable
from evaldeco.session.budget import Budget
from evaldeco.session.filters import failed_rows
from evaldeco.session.sources.base import JobSource
from evaldeco.session.sources.fresh import Fresh
from evaldeco.store.cache import ResultFiles
from evaldeco.store.history import History, StoredRun
from evaldeco.store.refs import resolve, resolve_stored

if TYPE_CHECKING:
    from evaldeco.session.sources.stopping_early import StoppingEarly


class RunRequest(Struct, frozen=True):
    """A request holds all that a session needs in order to make one run."""

    collected: Collected
    database: Path | None
    """The run is stored in this database, or nowhere if it is None."""
    selection: Selection
    source: JobSource
    note: str | None = None
    git: GitState | None = None
    cache: ResultFiles | None = None
    against: RunData | None = None
    against_commit: str | None = None
    """`against` is a run of this git commit, if the user named a revision."""
    gate: Gate = "auto"
    max_rechecks: int | None = None
    budget: Budget | None = None
    """All runs of one command share the budget, including that of a git revision."""
    watched_since: str | None = None
    """If a watcher started the run, the watcher itself started at this time."""
    early_stop: "StoppingEarly | None" = None
    """The report asks this part of `source` how many calls it saved by stopping early."""
    backend: Backend = LocalExecutor
    keep_rows: bool = False


def run_request(
    project: Project, history: History, selection: Selection, use_cache: bool = True
) -> RunRequest:
    only_ids = None
    if selection.failed:
        earlier = resolve(history, selection.failed)
        # By id, since "latest" will mean another run when this one is resumed.
        selection = replace(selection, failed=earlier.run.run_id)
        only_ids = failed_rows(earlier)
    collected = collect(project.root, project.paths, project.defaults, selection)
    collected = replace(collected, plans=[_located(plan, project) for plan in collected.plans])
    if only_ids is not None:
        collected = replace(collected, plans=[p for p in collected.plans if p.name in only_ids])
        if not collected.plans and not collected.load_errors:
            raise EvaldecoError(
                f"Nothing ran: no row had an error or fell short in {selection.failed}."
            )
    return RunRequest(
        collected,
        project.database,
        selection,
        Fresh(selection, only_ids),
        gate=project.gate,
        git=git_state(project.root),
        cache=ResultFiles(project.database) if use_cache else None,
    )


def resume_request(
    project: Project,
    history: History,
    ref: str,
    flags: Selection,
    force: bool,
    use_cache: bool,
    note: str | None,
) -> RunRequest:
    from evaldeco.session.sources.resumed import Resumed

    run = _ended(history, ref)
    if run.is_auxiliary:
        raise EvaldecoError(
            f"Run {run.label} is of a git revision, so today's app cannot resume it."
        )
    selection = replace(run.selection, options=run.selection.options | flags.options)
    request = run_request(project, history, selection, use_cache)
    source = Resumed(request.source, history, run)
    source.check_same_app(request.collected, force)
    if note and source.is_mixed:
        raise EvaldecoError(
            "This run would mix two versions of the app, so it takes no note. Start a new run."
        )
    is_unfinished = run.status != "complete" or _has_errors(run)
    note = run.note if is_unfinished and not source.is_mixed else None
    return replace(
        request, collected=_noting_gone(request.collected, run), source=source, note=note
    )


def rescore_request(
    project: Project, history: History, ref: str, options: Mapping[str, Any], use_cache: bool
) -> RunRequest:
    from evaldeco.session.sources.rescored import Rescored, rescoring_plans

    run = _ended(history, ref)
    asked = replace(run.selection, failed=None, options=dict(options))
    request = run_request(project, history, asked, use_cache)
    collected = _noting_gone(request.collected, run)
    collected = replace(
        collected,
        plans=rescoring_plans(collected.plans, run),
        # Rows that the first run never reached are missing from this one too.
        load_errors=list(dict.fromkeys([*collected.load_errors, *run.load_errors])),
    )
    # The outputs are still those of the commit that made them.
    return replace(
        request,
        collected=collected,
        selection=run.selection,
        git=run.git,
        source=Rescored(history.data(run, with_media=True)),
    )


def gated(
    request: RunRequest,
    baseline: RunData,
    *,
    early_stop_seed: int | None = None,
    max_rechecks: int | None = None,
    allow_missing: bool = False,
) -> RunRequest:
    """Return the request of a run that is to be compared with this baseline."""
    refuse_if_unfit_as_baseline(baseline.run)
    selection = replace(request.selection, allow_missing=allow_missing)
    request = replace(request, against=baseline, selection=selection, max_rechecks=max_rechecks)
    if early_stop_seed is not None:
        from evaldeco.session.sources.stopping_early import StoppingEarly

        plans = request.collected.plans
        source = StoppingEarly(request.source, baseline, plans, request.gate, early_stop_seed)
        request = replace(request, source=source, early_stop=source)
    metrics = None
    if any(plan.metrics for plan in request.collected.plans):
        from evaldeco.session.sources.compared_metrics import ComparedMetrics

        whole = baseline.with_media() if isinstance(baseline, StoredRun) else baseline
        metrics = ComparedMetrics(request.source, whole)
        request = replace(request, source=metrics)
    if request.gate == "auto":
        from evaldeco.session.sources.rechecked import Rechecked

        request = replace(
            request, source=Rechecked(request.source, baseline, max_rechecks, metrics)
        )
    return request


def _located(plan: Plan, project: Project) -> Plan:
    """Record the eval's file, so that a later run of some paths knows what it left out."""
    file = project.relative(Path(plan.case.file).resolve())
    return replace(plan, definition=replace(plan.definition, file=encodable(file.as_posix())))


def _ended(history: History, ref: str) -> Run:
    run = resolve_stored(history, ref)
    if run.status == "running":
        raise EvaldecoError(f"Run {run.label} is still running.")
    return run


def _has_errors(run: Run) -> bool:
    return bool(run.load_errors) or any(record.totals.errors for record in run.evals)


def _noting_gone(collected: Collected, run: Run) -> Collected:
    """Add a load error for each of the run's evals that no longer exists."""
    if any(error.eval is None for error in collected.load_errors):
        return collected  # They may be in the file that failed to import.
    known = {plan.name for plan in collected.plans} | {e.eval for e in collected.load_errors}
    gone = [
        LoadError(
            f"{each.definition.place}: the eval {each.name!r} of run {run.label} is gone.",
            each.name,
        )
        for each in run.evals
        if each.name not in known
    ]
    return replace(collected, load_errors=collected.load_errors + gone)
