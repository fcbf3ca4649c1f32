"""Define how a run and its rows are read, wherever they are kept."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import msgspec

from evaldeco.records.media import Content
from evaldeco.records.rows import RowResult, RowScores, Trial
from evaldeco.records.runs import Run

_encode = msgspec.json.Encoder().encode


class RunScores(Protocol):
    """A comparison needs only this much of a run."""

    @property
    def run(self) -> Run: ...

    def row_scores(self, eval_name: str) -> list[RowScores]:
        """Return the rows' scores in dataset order."""

    def results(self, eval_name: str) -> Iterator[RowResult]:
        """Read the rows in dataset order, a few at a time. Only metrics need this."""

    def rechecks(self, eval_name: str) -> dict[int, list[Trial]]:
        """Return the trials that the gate added, in their order, by the position of their row."""


class RunData(RunScores, Protocol):
    @property
    def has_outputs(self) -> bool:
        """Return False for a baseline file, which holds only identities and scores."""

    def result(self, eval_name: str, position: int) -> RowResult: ...

    def metadata(self, eval_name: str) -> Iterable[tuple[int, str]]:
        """Return each row's position, with its metadata as JSON."""

    def media_content(self, digest: str) -> Content | None:
        """Return the bytes of an image or a sound in the rows, or None if they are not kept."""


class RunInMemory:
    """A run is held in memory if it was read from a file, or was never stored."""

    def __init__(
        self,
        run: Run,
        rows: dict[str, dict[int, RowResult]],
        has_outputs: bool = True,
        rechecks: dict[str, dict[int, list[Trial]]] | None = None,
    ) -> None:
        self.run = run
        self.has_outputs = has_outputs
        self.file: str | None = None
        """The run was read from the file at this absolute path, if from any."""
        self._rows = rows
        self._rechecks = rechecks or {}

    def row_scores(self, eval_name: str) -> list[RowScores]:
        return [
            RowScores(row.position, row.id, row.digest, scores_json(row), row.has_error)
            for row in self.results(eval_name)
        ]

    def rechecks(self, eval_name: str) -> dict[int, list[Trial]]:
        return self._rechecks.get(eval_name, {})

    def results(self, eval_name: str) -> Iterator[RowResult]:
        rows = self._rows.get(eval_name, {})
        return (rows[position] for position in sorted(rows))

    def result(self, eval_name: str, position: int) -> RowResult:
        return self._rows[eval_name][position]

    def metadata(self, eval_name: str) -> Iterable[tuple[int, str]]:
        return ((row.position, bytes(row.metadata).decode()) for row in self.results(eval_name))

    def media_content(self, digest: str) -> Content | None:
        return None


def scores_json(row: RowResult) -> str:
    trials = row.trials
    return _encode([trials[0].scores] if len(trials) == 1 else [t.scores for t in trials]).decode()
