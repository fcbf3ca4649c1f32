"""A finished run for people: scores, what changed, what went wrong, and where to look next."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evaldeco.analysis.grading import failed_metrics, misses_min_score
from evaldeco.records.runs import EvalRecord, LoadError, Run
from evaldeco.reports import wording
from evaldeco.reports.document import BLANK, Block, Excerpt, Phrase, Table, line
from evaldeco.reports.wording import counted, score_text

if TYPE_CHECKING:
    from evaldeco.analysis.compare import Comparison, EvalChange, ScorerChange

SHOWN_CAUSES = 5
LONGEST_NAME_IN_LINE = 20


def run_report(run: Run, comparison: "Comparison | None") -> Iterator[Block]:
    yield from evals_report(run.evals, comparison)
    yield from load_error_blocks(run.load_errors)
    yield BLANK
    yield _outcome(run)


def evals_report(
    records: list[EvalRecord], comparison: "Comparison | None" = None
) -> Iterator[Block]:
    if ran := [record for record in records if record.totals.total_tests]:
        yield _score_table(ran, comparison)
        yield from _side_by_side(ran)
        yield BLANK
    yield from map(_facts, records)
    for name in sorted({name for record in ran for name in record.totals.cached_in_vain}):
        advice = "If its result depends on its arguments alone, write @cached(pure=True)."
        yield line(Phrase(f"@cached {name} made no model request to replay. {advice}", "warning"))
    for record in ran:
        yield from _errors(record)


def load_error_blocks(errors: list[LoadError]) -> Iterator[Block]:
    for error in errors:
        first, _, rest = error.message.partition("\n")
        yield BLANK
        yield line(Phrase("Load error", "bad"), f" {first}")
        yield from (Excerpt("", text) for text in (rest, error.traceback) if text)


def _score_table(records: list[EvalRecord], comparison: "Comparison | None") -> Table:
    changes = comparison.by_eval if comparison else {}
    versus = f"vs {wording.cut_middle(comparison.before.label, 30)}" if comparison else ""
    rows = []
    names_apart = max(len(record.name) for record in records) > LONGEST_NAME_IN_LINE
    for record in records:
        if names_apart:
            rows.append([Phrase(record.name, "strong")])
        compared = changes[record.name].scorers if record.name in changes else {}
        for index, (name, stats) in enumerate(record.totals.stats.items()):
            coverage = wording.coverage_text(stats, record.totals.total_tests)
            rows.append(
                [
                    Phrase("" if index or names_apart else record.name, "strong"),
                    Phrase(name),
                    Phrase(score_text(stats.mean)),
                    Phrase(wording.interval_text(stats), "quiet"),
                    _change(compared.get(name)) if comparison else Phrase(""),
                    Phrase(coverage, "warning" if stats.errors else "quiet"),
                ]
            )
        rows += _metric_rows(record, changes.get(record.name), is_compared=comparison is not None)
    return Table(["Eval", "Scorer", "Score", "95% interval", versus, ""], rows, frozenset({2}))


def _metric_rows(
    record: EvalRecord, change: "EvalChange | None", is_compared: bool
) -> Iterator[list[Phrase]]:
    for name, stats in record.totals.metrics.items():
        is_undefined = stats.value is None and not stats.error
        yield [
            Phrase(""),
            Phrase(name),
            Phrase(score_text(stats.value)),
            Phrase(wording.interval_text(stats), "quiet"),
            _change(change.metrics.get(name) if change else None) if is_compared else Phrase(""),
            Phrase("no row has its class" if is_undefined else "", "warning"),
        ]


def _change(change: "ScorerChange | None") -> Phrase:
    if change is None:
        return Phrase("new", "quiet")
    if not change.test.moved:
        return Phrase(wording.verdict_text(change), "quiet")
    rows = f": {wording.moves_text(change)}" if change.broke or change.fixed else ""
    delta = wording.delta_text(change.delta)
    return Phrase(f"{delta} {wording.verdict_text(change)}{rows}", wording.verdict_tone(change))


def _side_by_side(records: list[EvalRecord]) -> Iterator[Block]:
    """The combinations of one eval's `params`, a column each."""
    families = defaultdict(list)
    for record in records:
        if record.definition.params:
            families[record.definition.place, record.name.partition("[")[0]].append(record)
    for (_, name), family in families.items():
        if len(family) > 1:
            rows = []
            for scorer in family[0].totals.stats:
                means = [record.totals.stats[scorer].mean for record in family]
                best = max(mean or 0 for mean in means)
                cells = [Phrase(score_text(m), "strong" if m == best else "") for m in means]
                rows.append([Phrase(scorer), *cells])
            headers = [name, *(record.name[len(name) + 1 : -1] for record in family)]
            yield BLANK
            yield Table(headers, rows, frozenset(range(1, len(headers))))


def _facts(record: EvalRecord) -> Block:
    totals, definition = record.totals, record.definition
    if not totals.total_tests:
        return line(Phrase(f"{record.name}: no rows ran", "quiet"))
    size = counted(totals.total_tests, "row")
    facts = [
        Phrase(f"{size} x {definition.trials} trials" if definition.trials > 1 else size, "quiet")
    ]
    candidates = [
        (totals.failed, Phrase(f"{totals.failed:,} failed", "bad")),
        (totals.errors, Phrase(counted(totals.errors, "error"), "bad")),
        (misses_min_score(record), Phrase(f"under min_score {definition.min_score}", "bad")),
        (totals.flaky, Phrase(f"{totals.flaky:,} flaky", "warning")),
        (totals.retries, Phrase(f"{totals.retries:,} retried", "quiet")),
        (totals.reused, Phrase(f"{counted(totals.reused, 'output')} reused", "quiet")),
        (totals.cache_hits, Phrase(counted(totals.cache_hits, "cache hit"), "quiet")),
        (totals.task_spend, Phrase(f"task {wording.spend_text(totals.task_spend)}", "quiet")),
        (totals.judge_spend, Phrase(f"judge {wording.spend_text(totals.judge_spend)}", "quiet")),
    ]
    facts += [phrase for applies, phrase in candidates if applies]
    if totals.latency_ms:
        facts.append(Phrase(wording.latency_text(totals.latency_ms), "quiet"))
    parts = [part for fact in facts for part in (Phrase("; ", "quiet"), fact)]
    return line(Phrase(f"{record.name}: ", "quiet"), *parts[1:])


def _errors(record: EvalRecord) -> Iterator[Block]:
    for name, why in failed_metrics(record).items():
        yield line(Phrase(f"Metric {name}", "bad"), f" of {record.name} {why}")
    groups = record.totals.error_groups
    for group in groups[:SHOWN_CAUSES]:
        failure = group.example
        yield BLANK
        yield line(
            Phrase(f"{group.count:,} x {failure.type}", "bad"),
            f" in {wording.culprit_text(group)} of {record.name}",
            Phrase(f", such as row {group.row_id}", "quiet"),
        )
        # A traceback ends with the message, but a timeout's only says where it waited.
        parts = (
            [failure.traceback]
            if failure.type in failure.traceback
            else [failure.message, failure.traceback]
        )
        yield Excerpt("", wording.cut_middle("\n".join(parts).strip() or failure.type, 2000))
    if len(groups) > SHOWN_CAUSES:
        yield line(Phrase(f"{record.name} has errors with other causes too.", "quiet"))


def _outcome(run: Run) -> Block:
    took = wording.duration_text(run.duration_ms or 0)
    facts = f"{wording.run_text(run)} scored {score_text(run.score)} in {took}."
    if run.ok:  # Not "passed": that is for a comparison to say.
        return line(f"Run {facts}")
    word = Phrase("Failed", "bad") if run.status == "complete" else Phrase("Incomplete", "warning")
    return line(word, f": run {facts}")


def next_steps(run: Run, comparison: "Comparison | None", options: str) -> Iterator[Block]:
    """`options` go at the end of each command."""
    steps = {}
    has_errors = any(record.totals.errors for record in run.evals)
    if run.status != "complete":
        steps["Finish it"] = f"run --resume {run.run_id}"
    elif has_errors:
        steps["Retry errors"] = f"run --resume {run.run_id}"
    if comparison and any(change.rows for change in comparison.evals):
        gate = "" if comparison.gate == "auto" else f" --gate {comparison.gate}"
        sides = shlex.join([comparison.before.run_id, run.run_id])
        steps["What changed"] = f"diff {sides}{gate} --format table"
    elif run.total_tests:
        steps["See rows"] = f"show {run.run_id} --full"
        if has_errors:
            steps["See rows"] += " --status error"
        elif any(record.totals.failed for record in run.evals):
            steps["See rows"] += " --status failed"
    has_version = comparison and (comparison.before.note or run.against)
    if (
        not has_version
        and not run.note
        and run.ok
        and run.score
        and not (run.partial or run.is_mixed)
    ):
        steps["Set baseline"] = f"note {run.run_id} baseline"
    for label, command in steps.items():
        yield line(Phrase(f"{label + ':':14}", "quiet"), f"evaldeco {command}{options}")
