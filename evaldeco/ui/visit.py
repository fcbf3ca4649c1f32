"""One request's way to the stored runs, and to what takes a while to compute from them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import TypeVar

from evaldeco.analysis.compare import Comparison, compare_runs
from evaldeco.analysis.row_index import RowIndex, index_rows
from evaldeco.dsl.options import Gate
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.store import browsing
from evaldeco.store.history import History
from evaldeco.store.refs import resolve_stored
from evaldeco.ui.links import Address
from evaldeco.ui.memo import Memo

T = TypeVar("T")

PROMPT_SCORES = 20_000
"""Work on more scores than this is left to the request that an open page makes by itself."""
RUNS_OFFERED = 30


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
    memo: Memo
    gate: Gate
    here: Address
    patient: bool
    """The request comes from a page that is already open, so it can wait for slow work."""
    unfinished: bool = False
    """Something was put off, so the page must ask again."""

    def text(self, name: str) -> str:
        return str(self.here.query.get(name, ""))

    def number(self, name: str) -> int | None:
        text = self.text(name)
        return int(text) if text.isdecimal() and len(text) < 10 else None

    def page(self, total: int, size: int) -> Page:
        page = Page(self.number("page") or 1, size, total)
        return replace(page, number=min(page.number, page.last))

    def run(self, ref: str) -> Run:
        """Never a file: an address must not make the server read one."""
        return resolve_stored(self.history, ref)

    def baseline(self, run: Run) -> Run | None:
        """The one asked for, else the version before, else the last whole run before."""
        if against := self.text("against"):
            return self.run(against)
        version = self.history.version_before(run.run_id)
        return version or browsing.complete_run_before(self.history, run.run_id)

    def run_choices(self, limit: int = RUNS_OFFERED) -> dict[str, list[browsing.RunName]]:
        """What a picker offers, by heading."""
        return {
            "Versions": browsing.run_names(self.history, limit, versions=True),
            "Other runs": browsing.run_names(self.history, limit, versions=False),
        }

    def rows(self, run: Run, eval_name: str) -> browsing.StoredRows:
        return browsing.StoredRows(self.history.data(run), eval_name)

    def comparison(
        self, before: Run | None, after: Run, evals: tuple[str, str] | None = None
    ) -> Comparison | None:
        if before is None:
            return None
        data = self.history.data
        comparison = self.remembered(
            ("comparison", evals),
            [before, after],
            lambda: compare_runs(data(before), data(after), self.gate, evals),
        )
        return comparison and replace(comparison, before=before, after=after)  # With today's notes.

    def index(self, run: Run, eval_name: str, baseline: Run | None) -> RowIndex | None:
        def compute() -> RowIndex:
            comparison = self.comparison(baseline, run)
            changes = comparison.evals if comparison else []
            scorers = run.eval_named(eval_name).definition.scorers
            rows = index_rows(scorers, self.rows(run, eval_name).facts())
            return RowIndex(rows, next((c for c in changes if c.after.name == eval_name), None))

        return self.remembered(("index", eval_name), [baseline, run], compute)

    def remembered(
        self, what: Hashable, sources: Sequence[Run | None], compute: Callable[[], T]
    ) -> T | None:
        """None where the work is put off."""
        runs = [run for run in sources if run]
        key = (what, *(run.run_id for run in runs))
        revision = repr([run.evals for run in runs if run.status == "running"])
        size = sum(_scores_in(record) for run in runs for record in run.evals)
        if size > PROMPT_SCORES and not (self.patient or self.memo.has(key, revision)):
            self.unfinished = True
            return None
        return self.memo.get(key, revision, sum(run.total_tests for run in runs), compute)


def _scores_in(record: EvalRecord) -> int:
    definition = record.definition
    return record.totals.total_tests * definition.trials * max(len(definition.scorers), 1)
