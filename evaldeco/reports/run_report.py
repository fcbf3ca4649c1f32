"""Report a finished run: its scores, what changed, what went wrong, and where to look next."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evaldeco.analysis.grading import failed_metrics, misses_min_score
from evaldeco.analysis.limits import missed_limits
from evaldeco.analysis.tally import total_spend
from evaldeco.analysis.variants import Ranking, rankings
from evaldeco.records.rows import SPENDERS
from evaldeco.records.runs import EvalRecord, LoadError, Run
from evaldeco.records.source import RunScores
from evaldeco.reports import wording
from evaldeco.reports.document import BLANK, Block, Excerpt, Phrase, Table, line
from evaldeco.reports.variants_report import variants_report
from evaldeco.reports.wording import counted, score_text

if TYPE_CHECKING:
    from evaldeco.analysis.changes import EvalChange, ScorerChange
    from evaldeco.analysis.compare import Comparison

SHOWN_CAUSES = 5
LONGEST_NAME_IN_LINE = 20


def run_report(data: RunScores, comparison: "Comparison | None") -> Iterator[Block]:
    run = data.run
    yield from evals_report(run.evals, comparison, rankings(data))
    yield from load_error_blocks(run.load_errors)
    yield BLANK
    if budget := run.budget:
        is_plain = budget.calls and not budget.stopped
        yield line(Phrase(wording.budget_text(budget), "quiet" if is_plain else "warning"))
    yield _outcome(run)


def evals_report(
    records: list[EvalRecord],
    comparison: "Comparison | None" = None,
    ranked: Sequence[Ranking] = (),
) -> Iterator[Block]:
    ran = [record for record in records if record.totals.total_tests]
    variants = {record.name for ranking in ranked for record in ranking.records}
    tabled = [r for r in ran if comparison or r.name not in variants or _has_more_scores(r)]
    sections: list[list[Block]] = [
        [_score_table(tabled, comparison)] if tabled else [],
        *([*variants_report(each), *_family_facts(each.records)] for each in ranked),
        [_facts(record) for record in records if record.name not in variants],
    ]
    yield from [block for section in sections if section for block in (BLANK, *section)][1:]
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
    from evaldeco.reports import verdict_wording  # Only a run with a baseline needs it.

    if change is None:
        return Phrase("new", "quiet")
    if not change.test.moved:
        return Phrase(verdict_wording.verdict_text(change), "quiet")
    rows = f": {verdict_wording.moves_text(change)}" if change.broke or change.fixed else ""
    delta = wording.delta_text(change.delta)
    return Phrase(
        f"{delta} {verdict_wording.verdict_text(change)}{rows}",
        verdict_wording.verdict_tone(change),
    )


def _has_more_scores(record: EvalRecord) -> bool:
    """Say whether the score table would tell more of a variant than its one line does."""
    totals = record.totals
    return bool(totals.metrics) or [s.scored for s in totals.stats.values()] != [totals.total_tests]


def _family_facts(records: Sequence[EvalRecord]) -> Iterator[Block]:
    """Yield what an eval's variants took in all, and what went wrong in each."""
    for fact in _resources_used(records):
        yield line(Phrase(f"In all: {fact.text}", "quiet"))
    for record in records:
        if problems := _problems(record):
            yield line(Phrase(f"{record.name}: ", "quiet"), *_joined(problems))


def _facts(record: EvalRecord) -> Block:
    totals, definition = record.totals, record.definition
    if not totals.total_tests:
        return line(Phrase(f"{record.name}: no rows ran", "quiet"))
    size = counted(totals.total_tests, "row")
    size = f"{size} x {definition.trials} trials" if definition.trials > 1 else size
    facts = [Phrase(size, "quiet"), *_problems(record), *_resources_used([record])]
    if totals.latency_ms:
        facts.append(Phrase(wording.latency_text(totals.latency_ms), "quiet"))
    return line(Phrase(f"{record.name}: ", "quiet"), *_joined(facts))


def _joined(facts: Sequence[Phrase]) -> list[Phrase]:
    return [part for fact in facts for part in (Phrase("; ", "quiet"), fact)][1:]


def _problems(record: EvalRecord) -> list[Phrase]:
    totals, definition = record.totals, record.definition
    candidates = [
        (totals.failed, Phrase(f"{totals.failed:,} failed", "bad")),
        (totals.errors, Phrase(counted(totals.errors, "error"), "bad")),
        (misses_min_score(record), Phrase(f"under min_score {definition.min_score}", "bad")),
        (totals.flaky, Phrase(f"{totals.flaky:,} flaky", "warning")),
    ]
    return [phrase for applies, phrase in candidates if applies]


def _resources_used(records: Sequence[EvalRecord]) -> list[Phrase]:
    """Return the retries, the reuse and the spend of these evals together."""
    totals = [record.totals for record in records]
    texts = []
    if retries := sum(each.retries for each in totals):
        texts.append(f"{retries:,} retried")
    if reused := sum(each.reused for each in totals):
        texts.append(f"{counted(reused, 'output')} reused")
    if cache_hits := sum(each.cache_hits for each in totals):
        texts.append(counted(cache_hits, "cache hit"))
    for who, *spends in zip(SPENDERS, *(each.spends for each in totals), strict=True):
        if spend := total_spend(spends):
            texts.append(f"{who} {wording.spend_text(spend)}")
    return [Phrase(text, "quiet") for text in texts]


def _errors(record: EvalRecord) -> Iterator[Block]:
    for name, why in failed_metrics(record).items():
        yield line(Phrase(f"Metric {name}", "bad"), f" of {record.name} {why}")
    for limit in missed_limits(record):
        yield line(Phrase(f"{record.name}:", "quiet"))
        yield line(Phrase(f"  {wording.limit_text(limit)}", "bad"))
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
    """Yield the commands that a user may want next, each with `options` at its end."""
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
    has_version = run.against or (comparison and comparison.before.note)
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
