"""Collect evals for pytest as `evaldeco run` does, and record the chosen ones as one run."""

import re
import shlex
from collections import defaultdict
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace

from evaldeco.analysis.compare import compare_runs
from evaldeco.analysis.grading import eval_passed, failed_metrics
from evaldeco.analysis.limits import missed_limits
from evaldeco.collect.plan import Plan
from evaldeco.config import find_project
from evaldeco.dsl.registry import registered
from evaldeco.errors import EvaldecoError, short_path, suggest
from evaldeco.pytest_plugin.items import EvalFile, EvalItem, LoadErrorItem, LoadErrors, VerdictItem
from evaldeco.pytest_plugin.stepping import Stepper
from evaldeco.pytest_plugin.targets import Target, is_ignored, is_test_file, split_arguments
from evaldeco.records.runs import Run, Selection
from evaldeco.reports.diff_report import diff_report, verdict_lines
from evaldeco.reports.document import Line
from evaldeco.reports.run_report import evals_report, load_error_blocks, next_steps, run_report
from evaldeco.reports.terminal import plain_text
from evaldeco.reports.wording import counted, limit_text
from evaldeco.session.budget import checked_budget
from evaldeco.session.requests import gated, run_request
from evaldeco.store.history import open_history
from evaldeco.store.refs import resolve_for_next_run


class Evals:
    """These hooks are registered only when `--evals` or `--evals-against` is given."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._targets: list[Target] = []
        self._stepper: Stepper | None = None
        self._summary = ""
        self._verdict: list[Line] = []
        self._baseline_ref: str | None = config.getoption("evals_against")
        self._open = ExitStack()
        config.add_cleanup(self._open.close)
        # Each of xdist's workers would store a run of its own, and spend the whole rate limit.
        self._turned_xdist_off = config.getoption("dist", "no") != "no"
        if self._turned_xdist_off:
            vars(config.option).update(dist="no", numprocesses=0, tx=[])

    def pytest_report_header(self) -> str | None:
        if self._turned_xdist_off:
            return "evaldeco: --evals runs in one process, without xdist"
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        self._targets, self._config.args = split_arguments(self._config)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        """Add the evals last, so that with -x a failing test or a load error costs no call."""
        self._collect()
        found = self._request.collected.load_errors
        nodes = session.genitems(LoadErrors.from_parent(session, name="evals", errors=found))
        errors = [node for node in nodes if isinstance(node, LoadErrorItem)] if found else []
        items += [item for item in errors if item.error.eval]
        for file, plans in self._plans_by_file().items():
            node = EvalFile.from_parent(session, path=file, plans=plans, check=self._check)
            items += session.genitems(node)
        result = yield
        # Nobody knows which evals a file that failed to import holds, so no filter drops it.
        at = next((n for n, item in enumerate(items) if isinstance(item, EvalItem)), len(items))
        items[at:at] = [item for item in errors if not item.error.eval]
        if self._baseline_ref and any(isinstance(item, EvalItem) for item in items):
            items.append(VerdictItem.from_parent(session, name="verdict", check=self._check_gate))
        return result

    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """Start the run only now, so that --collect-only and --setup-only store nothing."""
        if isinstance(item, EvalItem | LoadErrorItem) and not self._stepper:
            stepper = self._new_stepper(item.session.items)
            try:
                stepper.start()
            except EvaldecoError as error:
                pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
            self._stepper = stepper

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._stepper:
            return
        try:
            run = self._stepper.close()
        except EvaldecoError as error:
            self._summary = str(error)
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
        else:
            data = self._history.data(run)
            blocks = [*run_report(data, None), *self._verdict, *next_steps(run, None, "")]
            self._summary = _with_pytest_flags(plain_text(blocks))

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._summary:
            terminalreporter.section("evals")
            terminalreporter.line(self._summary.strip())

    def _collect(self) -> None:
        # Pytest has imported the test files, which `evaldeco run` never does.
        registered[:] = [c for c in registered if not is_test_file(self._config, c.file)]
        try:
            project = find_project()
            paths = dict.fromkeys(project.relative(target.path) for target in self._targets)
            self._history = self._open.enter_context(open_history(project.database))
            selection = Selection(paths=tuple(map(str, paths)))
            budget = checked_budget(self._config.getoption("evals_budget"))
            self._request = replace(run_request(project, self._history, selection), budget=budget)
            if self._baseline_ref is not None:
                baseline = resolve_for_next_run(self._history, self._baseline_ref)
                self._request = gated(
                    self._request,
                    baseline,
                    max_rechecks=self._config.getoption("evals_max_rechecks"),
                    allow_missing=self._config.getoption("evals_allow_missing"),
                )
        except EvaldecoError as error:
            raise pytest.UsageError(str(error)) from error

    def _plans_by_file(self) -> dict[Path, list[Plan]]:
        collected, by_file = self._request.collected, defaultdict(list)
        unmatched = {target for target in self._targets if target.name}
        for plan in collected.plans:
            file = Path(plan.case.file).resolve()
            covering = {target for target in self._targets if target.covers(file, plan.name)}
            unmatched -= covering
            if (covering or not self._targets) and not is_ignored(self._config, file):
                by_file[file].append(plan)
        if unmatched and not collected.load_errors:
            target = unmatched.pop()
            hint = suggest(target.name, (plan.name for plan in collected.plans))
            raise pytest.UsageError(f"{short_path(target.path)} has no eval {target.name!r}.{hint}")
        return by_file

    def _new_stepper(self, items: list[pytest.Item]) -> Stepper:
        request = self._request
        plans = [item.plan for item in items if isinstance(item, EvalItem)]
        errors = [item.error for item in items if isinstance(item, LoadErrorItem)]
        chosen = replace(request.collected, plans=plans, load_errors=errors)
        selection = request.selection
        if len(plans) < len(request.collected.plans):  # So that --resume runs these and no others.
            patterns = tuple(f"^{re.escape(plan.name)}$" for plan in plans)
            selection = replace(selection, patterns=patterns)
        return Stepper(replace(request, collected=chosen, selection=selection))

    def _check(self, plan: Plan) -> str | None:
        assert self._stepper
        if not self._stepper.step(plan):
            return f"The run has stopped: {self._stepper.stopped_by or 'see the summary'}."
        return _failure(self._stepper.session.run, plan.name)

    def _check_gate(self) -> str | None:
        baseline = self._request.against
        assert self._stepper and baseline
        data = self._history.data(self._stepper.close())
        comparison = compare_runs(baseline, data, self._request.gate)
        self._verdict = list(verdict_lines(comparison))
        if comparison.passed:
            return None
        return _with_pytest_flags(plain_text(diff_report(comparison, baseline, data)))


def _with_pytest_flags(report: str) -> str:
    """Spell the flags that a verdict advises as pytest takes them."""
    return re.sub(r"--(?=allow-missing|max-rechecks)", "--evals-", report)


def _failure(run: Run, name: str) -> str | None:
    """Say why the eval failed, if it did. The first line goes in pytest's short summary."""
    record = run.eval_named(name)
    if errors := [error for error in run.load_errors if error.eval == name]:
        return plain_text(load_error_blocks(errors)).strip()
    if eval_passed(record):
        return None
    totals = record.totals
    if totals.errors or totals.failed:
        rows = counted(totals.total_tests, "row")
        cause = f"{totals.failed:,} failed and {counted(totals.errors, 'error')} in {rows}"
        option = "--status error" if totals.errors else "--status failed"
    elif metrics := failed_metrics(record):
        cause, option = "; ".join(f"metric {n} {why}" for n, why in metrics.items()), "--full"
    elif limits := missed_limits(record):
        cause, option = "; ".join(map(limit_text, limits)), "--full"
    else:
        cause, option = f"the score is under min_score {record.definition.min_score}", "--full"
    command = shlex.join(["evaldeco", "show", run.run_id, "--eval", name])
    return f"{cause}\n\n{plain_text(evals_report([record]))}\nSee rows: {command} {option}"
