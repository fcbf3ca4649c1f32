"""Report each first bad commit that `bisect` found, with the rows that it broke."""

from collections.abc import Iterator, Sequence

from evaldeco.reports.diff_report import EXCERPT_LENGTH, ROWS_SHOWN_BY_RUN
from evaldeco.reports.document import BLANK, Block, Excerpt, Phrase, line
from evaldeco.reports.wording import counted, cut_middle, outcome_text, score_text, value_text
from evaldeco.shapes.bisection import BisectShape, BrokenRowShape, FirstBadShape, RowNameShape


def bisect_report(found: BisectShape) -> Iterator[Block]:
    good = f"{found.good:.10}"
    for first_bad in found.first_bad:
        yield from _commit(first_bad, good)
        for row in first_bad.rows[:ROWS_SHOWN_BY_RUN]:
            yield BLANK
            yield from _row(row)
        if others := first_bad.rows[ROWS_SHOWN_BY_RUN:]:
            yield BLANK
            yield line(Phrase(f"It also broke {_listed(others)}.", "quiet"))
        yield BLANK
    if rows := found.failing_at_good:
        text = f"The code of {good} itself now fails {counted(len(rows), 'row')} that it passed"
        yield line(Phrase(f"{text}: {_listed(rows)}.", "warning"))
        yield line(
            "Unless they are flaky, the cause lies outside the repository: in a provider, "
            "a library, an ignored file or the environment."
        )
    elif not found.first_bad:
        yield line(Phrase(f"No row is confirmed to be worse than at {good}.", "warning"))
        yield line(
            f"If a row once passed at {good} and fails there now, the cause lies outside the "
            "repository."
        )
    if rows := found.flaky:
        yield line(Phrase(f"Flaky, and left out: {_listed(rows)}.", "quiet"))
    if rows := found.unexamined:
        text = f"{counted(len(rows), 'more row')} fell, and had errors or came after --max-rows"
        yield line(Phrase(f"{text}: {_listed(rows)}.", "warning"))
    ends = f", and running the ends {found.end_calls:,}" if found.end_calls else ""
    yield line(
        Phrase(f"The search took {counted(found.search_calls, 'task call')}{ends}.", "quiet")
    )


def _commit(found: FirstBadShape, good: str) -> Iterator[Block]:
    name = f"{found.commit:.10} {found.subject}" if found.commit else found.subject
    rows = counted(len(found.rows), "row")
    if found.is_fork:
        yield line(Phrase("Not broken on this branch", "warning"), f": {rows}")
        yield line(f"It branched off at {name}, before {good} got what makes them pass.")
        return
    heading = "First bad commit" if found.sure else "Likeliest first bad commit"
    yield line(Phrase(heading, "bad"), ": ", Phrase(name, "strong"))
    yield line(f"By {found.author}. It broke {rows}." if found.author else f"They broke {rows}.")
    if found.skipped:
        ids = ", ".join(f"{each:.10}" for each in found.skipped)
        yield line(Phrase(f"The cause may also be in {ids}, where the rows cannot run.", "warning"))


def _row(row: BrokenRowShape) -> Iterator[Block]:
    was, now = (score_text(side.scores[row.scorer].score) for side in (row.before, row.after))
    yield line(Phrase("Broke", "bad"), f" {row.eval} row {row.id}: {row.scorer} {was} -> {now}")
    texts = {"input": value_text(row.input)}
    if bytes(row.expected) != b"null":
        texts["expected"] = value_text(row.expected)
    texts["before"] = outcome_text(row.before.output, row.before.error)
    texts["after"] = outcome_text(row.after.output, row.after.error)
    yield from (Excerpt(label, cut_middle(text, EXCERPT_LENGTH)) for label, text in texts.items())


def _listed(rows: Sequence[RowNameShape], most: int = 5) -> str:
    names = ", ".join(f"{row.eval} row {row.id}" for row in rows[:most])
    return f"{names} and {len(rows) - most:,} more" if len(rows) > most else names
