"""Write a run as one HTML file that opens from disk, with no script and no request."""

from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup

from evaldeco.analysis.changes import EvalChange
from evaldeco.analysis.compare import compare_runs
from evaldeco.analysis.gathering import gatherings
from evaldeco.analysis.outcomes import rows_by_kind
from evaldeco.analysis.row_index import RowIndex, index_of
from evaldeco.dsl.options import Gate
from evaldeco.records.media import Media
from evaldeco.records.runs import EvalRecord
from evaldeco.records.source import RunData
from evaldeco.ui.cards import pair_card, row_card
from evaldeco.ui.listing import tab_label
from evaldeco.ui.templating import STYLESHEETS, WEB, environment

MAX_ROWS = 2000
"""At most so many rows of each eval are shown."""
MAX_BYTES = 30_000_000
"""The evals share this equally. Past either limit, rows are counted but not shown."""
MAX_MEDIA_BYTES = 5_000_000
"""A larger image or sound is only named."""
OPENED_ROWS = 5


class Section(NamedTuple):
    title: str
    positions: list[int]


def html_chunks(data: RunData, baseline: RunData | None, gate: Gate) -> Iterator[bytes]:
    comparison = compare_runs(baseline, data, gate) if baseline else None
    changes = comparison.by_eval if comparison else {}
    report = _Report(data, baseline)
    styles = "".join((WEB / "static" / name).read_text("utf-8") for name in STYLESHEETS)
    for text in report.templates.get_template("report.html").generate(
        run=data.run,
        baseline=baseline and baseline.run,
        comparison=comparison,
        changes=changes,
        styles=Markup(styles),
        styles_hash=b64encode(sha256(styles.encode()).digest()).decode(),
        gatherings=partial(gatherings, after=data),
        sections_of=report.sections,
    ):
        yield text.encode()


class _Report:
    def __init__(self, data: RunData, baseline: RunData | None) -> None:
        self.templates = environment(standalone=True)
        self.templates.globals["media_source"] = self._media_source
        self._data, self._baseline = data, baseline

    def sections(
        self, record: EvalRecord, change: EvalChange | None
    ) -> Iterator[tuple[str, int, list[str]]]:
        """Yield each section's title, its number of rows, and those that fit, worst news first."""
        rows_left, bytes_left = MAX_ROWS, MAX_BYTES // len(self._data.run.evals)
        index = index_of(self._data, record, change)
        for title, positions in _sections(index):
            shown = []
            for html in islice(self._rendered(record, index, positions), rows_left):
                if bytes_left <= 0:
                    break
                shown.append(html)
                bytes_left -= len(html.encode())
            rows_left -= len(shown)
            yield title, len(positions), shown

    def _media_source(self, media: Media) -> str | None:
        runs = filter(None, (self._data, self._baseline)) if media.size <= MAX_MEDIA_BYTES else ()
        contents = filter(None, (run.media_content(media.digest) for run in runs))
        return next((content.data_url for content in contents), None)

    def _rendered(self, record: EvalRecord, index: RowIndex, positions: list[int]) -> Iterator[str]:
        template = self.templates.get_template("parts/report_row.html")
        data, baseline, change = self._data, self._baseline, index.change
        moved = {row.after.position: row for row in change.rows} if change else {}
        for number, at in enumerate(positions):
            if change and baseline and at in moved:
                pair = pair_card(change, moved[at], baseline, data)
                card = pair.after
            else:
                pair = None
                card = row_card(
                    data.result(record.name, at), record.definition.scorers, index.move(at)
                )
            opened = number < OPENED_ROWS
            yield Markup(
                template.render(card=card, pair=pair, data=data, baseline=baseline, open=opened)
            )


def _sections(index: RowIndex) -> Iterator[Section]:
    """Yield the sections of an eval's rows. A row is in the first that it belongs to."""
    moved = rows_by_kind(index.change) if index.change else {}
    tabs = {tab: [row.position for row in rows] for tab, rows in index.tabs.items()}
    candidates = {
        **{tab_label(kind): [row.after.position for row in rows] for kind, rows in moved.items()},
        "Errors": tabs["errors"],
        "Failing": tabs["failing"],
        "All rows": tabs["all"],
    }
    taken: set[int] = set()
    for title, positions in candidates.items():
        if fresh := [at for at in positions if at not in taken]:
            taken.update(fresh)
            yield Section(title if fresh == positions else f"{title}, less those above", fresh)
