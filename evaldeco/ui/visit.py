"""Give one request the stored runs, and whatever takes a while to compute from them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import TypeVar

from evaldeco.analysis.compare import Comparison, compare_runs
from evaldeco.analysis.row_index import RowIndex, index_of, index_rows
from evaldeco.dsl.options import Gate
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.records.source import RunData, RunInMemory
from evaldeco.store import browsing
from evaldeco.store.baselines import default_baseline
from evaldeco.store.history import History
from evaldeco.store.labels import LabelFile
from evaldeco.store.refs import resolve_stored
from evaldeco.ui.links import NO_BASELINE, Address
from evaldeco.ui.memo import Memo

T = TypeVar("T")

PROMPT_SCORES = 20_000
"""Work on more scores than this is left to the request that an open page makes by itself."""
RUNS_OFFERED = 1000


@dataclass(frozen=True)
class Page:
    number: int
    size: int
    total: int

    @property
    def last(self) -> int:
        return max(ceil(self.total / self.size), 1)

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.end]


@dataclass
class Visit:
    history: History
    labels: LabelFile
    memo: Memo
    gate: Gate
    here: Address
    patient: bool
    """The request comes from a page that is already open, so it can wait for slow work."""
    unfinished: bool = False
    """Something was put off, so the page must ask again."""
    _files: dict[str, RunInMemory] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return str(self.here.query.get(name, ""))

    def number(self, name: str) -> int | None:
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) < 10 else None

    def page(self, total: int, size: int) -> Page:
        page = Page(self.number("page") or 1, size, total)
        return replace(page, number=min(page.number, page.last))

    def run(self, ref: str) -> Run:
        """Find a stored run. An address must not make the server read a file."""
        return resolve_stored(self.history, ref)

    def chosen_eval(self, run: Run) -> EvalRecord:
        """Return the eval that the address names, or else the run's first."""
        return run.eval_named(self.text("eval") or next((each.name for each in run.evals), ""))

    @property
    def chosen_baseline(self) -> str:
        """Return the ref that the address names as the baseline. On Compare that is From."""
        compares_evals = self.text("from_eval") or self.text("to_eval")
        return ("" if compares_evals else self.text("from")) or self.text("against")

    def baseline(self, run: Run) -> Run | None:
        """Return the baseline that the address names, or else the default. Never `run` itself."""
        if self.chosen_baseline == NO_BASELINE:
            return None
        chosen = self.run(self.chosen_baseline) if self.chosen_baseline else None
        if chosen and chosen.run_id != run.run_id:
            return chosen
        default = default_baseline(self.history, run)
        if isinstance(default, RunInMemory):
            self._files[default.run.run_id] = default
        return default.run if default else None

    def data(self, run: Run) -> RunData:
        """Return the run with its rows. A baseline's may be in a file."""
        return self._files.get(run.run_id) or self.history.data(run)

    def run_choices(self) -> dict[str, list[browsing.RunName]]:
        """Return the runs that a picker offers, by heading."""
        return {
            "Versions": browsing.run_names(self.history, RUNS_OFFERED, versions=True),
            "Other runs": browsing.run_names(self.history, RUNS_OFFERED, versions=False),
        }

    def rows(self, run: Run, eval_name: str) -> browsing.StoredRows:
        return browsing.StoredRows(self.history.data(run), eval_name)

    def comparison(
        self, before: Run | None, after: Run, evals: tuple[str, str] | None = None
    ) -> Comparison | None:
        if before is None:
            return None
        comparison = self.remembered(
            ("comparison", evals),
            [before, after],
            lambda: compare_runs(self.data(before), self.data(after), self.gate, evals),
        )
        return comparison and replace(comparison, before=before, after=after)  # With today's notes.

    def index(
        self, run: Run, eval_name: str, baseline: Run | None, evals: tuple[str, str] | None = None
    ) -> RowIndex | None:
        def compute() -> RowIndex:
            comparison = self.comparison(baseline, run, evals)
            changes = comparison.evals if comparison else []
            change = next((c for c in changes if c.after.name == eval_name), None)
            return index_of(self.data(run), run.eval_named(eval_name), change)

        return self.remembered(("index", eval_name, evals), [baseline, run], compute)

    def failing_rows(self, runs: Sequence[Run], eval_name: str) -> dict[str, int]:
        """Count the rows of the eval's Failing tab, by run. It is empty where that is put off."""

        def count(run: Run) -> int:
            scorers = run.eval_named(eval_name).definition.scorers
            rows = index_rows(scorers, self.data(run).row_scores(eval_name))
            return sum(row.grade.short for row in rows)

        totals = {run.run_id: run.eval_named(eval_name).totals for run in runs}
        known = {run_id: each.short for run_id, each in totals.items() if each.short is not None}
        keys = [
            (run, ("failing", eval_name, run.run_id), self._revision_of(run))
            for run in runs
            if run.run_id not in known
        ]
        if self._puts_off([run for run, *key in keys if not self.memo.has(*key)]):
            return {}
        return known | {
            run.run_id: self.memo.get(key, revision, 0, partial(count, run))
            for run, key, revision in keys
        }

    def remembered(
        self, what: Hashable, sources: Sequence[Run | None], compute: Callable[[], T]
    ) -> T | None:
        """Return what `compute` makes of these runs, or None where the work is put off."""
        runs = [run for run in sources if run]
        key = (what, self.gate, *(run.run_id for run in runs))
        revision = tuple(map(self._revision_of, runs))
        if not self.memo.has(key, revision) and self._puts_off(runs):
            return None
        return self.memo.get(key, revision, sum(run.total_tests for run in runs), compute)

    def _puts_off(self, runs: Sequence[Run]) -> bool:
        """Decide whether work on these runs is left to the open page's next request."""
        size = sum(_scores_in(record) for run in runs for record in run.evals)
        is_put_off = size > PROMPT_SCORES and not self.patient
        self.unfinished |= is_put_off
        return is_put_off

    def _revision_of(self, run: Run) -> Hashable:
        """Return a value that changes with the run's rows. A finished, stored run's never do."""
        if file := self._files.get(run.run_id):
            return hash(tuple(row for each in run.evals for row in file.row_scores(each.name)))
        return repr(run.evals) if run.status == "running" else None


def _scores_in(record: EvalRecord) -> int:
    definition = record.definition
    return record.totals.total_tests * definition.trials * max(len(definition.scorers), 1)
