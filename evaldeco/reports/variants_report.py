"""Say which variant of an eval is best: a line for each, within 80 columns."""

from collections.abc import Iterator

from evaldeco.analysis.limits import cost_of_a_trial, p95_ms
from evaldeco.analysis.variants import Placing, Ranking, Variant
from evaldeco.reports.document import Block, Phrase, Table, line
from evaldeco.reports.names import NARROWEST, eval_labels, shortened_apart, varying_params
from evaldeco.reports.wording import cost_text, counted, duration_text, score_text

WIDTH = 80
_GAP = 2
_MARKS: dict[Placing | None, Phrase] = {
    "best": Phrase("best", "good"),
    "within_noise": Phrase("~best", "good"),
    "worse": Phrase("worse", "quiet"),
    None: Phrase(""),
}


def variants_report(ranking: Ranking) -> Iterator[Block]:
    headers, rows = ["Score", "95% CI", "$/trial", "p95", ""], list(map(_figures, ranking.variants))
    columns = zip(headers, *([cell.text for cell in row] for row in rows), strict=True)
    params = _param_columns(
        ranking, WIDTH - sum(max(map(len, each)) + _GAP for each in columns) + 2
    )
    for row, *labels in zip(rows, *params.values(), strict=True):
        row[:0] = [Phrase(label, "strong") for label in labels]
    yield line(Phrase(ranking.name, "strong"), Phrase(f": {scope_text(ranking)}", "quiet"))
    yield Table([*params, *headers], rows, frozenset(len(params) + n for n in (0, 2, 3)))
    if ranking.placed("within_noise"):
        yield line(Phrase("~best is within noise of the best.", "quiet"))


def scope_text(ranking: Ranking) -> str:
    variants = counted(len(ranking.variants), "variant")
    if not ranking.rows:
        return f"{variants} with no row in common, so none is called the best"
    return f"{variants} on {counted(ranking.rows, 'paired row')}"


def choice_headline(ranking: Ranking) -> str:
    """Name the better of two ranked evals by what sets it apart."""
    if not ranking.placed("worse"):
        return "Neither is clearly better"
    return f"{eval_labels(ranking.records)[ranking.records[0].name]} is better"


def choice_text(ranking: Ranking) -> str:
    """Say which of two ranked evals is better."""
    first, second = ranking.variants
    if second.place is None:
        return "Neither can be called better: they have no scored row in common."
    one, other = first.record.name, second.record.name
    scores = f"{score_text(first.score)} against {score_text(second.score)}"
    rows = f"on {counted(ranking.rows, 'paired row')}"
    if second.place == "worse":
        return f"{one} is better than {other}: {scores} {rows}."
    return f"{one} and {other} are within noise of each other: {scores} {rows}."


def _param_columns(ranking: Ranking, room: int) -> dict[str, list[str]]:
    """Cut the longest values until the columns fit, or can be cut no further."""
    for width in range(max(room, NARROWEST), NARROWEST - 1, -1):
        params = varying_params(ranking.records, width)
        headers = shortened_apart(params, width)
        columns = {headers[name]: labels for name, labels in params.items()}
        if sum(max(map(len, [name, *each])) + _GAP for name, each in columns.items()) <= room:
            break
    return columns


def _figures(variant: Variant) -> list[Phrase]:
    record = variant.record
    cost, p95 = cost_of_a_trial(record), p95_ms(record)
    unpriced = "unknown" if record.totals.task_spend else "-"
    return [
        Phrase(score_text(variant.score)),
        Phrase("-".join(f"{end:.2f}" for end in variant.interval or ()), "quiet"),
        Phrase(unpriced if cost is None else cost_text(cost)),
        Phrase("-" if p95 is None else duration_text(p95)),
        _MARKS[variant.place],
    ]
