"""Report a comparison for people, with the answer first and then the rows that broke."""

from collections.abc import Iterator, Sequence

from evaldeco.analysis.advice import advice
from evaldeco.analysis.call_changes import call_changes
from evaldeco.analysis.changes import EvalChange, RowChange, ScorerChange, Standing
from evaldeco.analysis.compare import Comparison
from evaldeco.analysis.grading import grade_row
from evaldeco.analysis.sides import both_sides
from evaldeco.analysis.significance import ALPHA
from evaldeco.analysis.tally import total_spend
from evaldeco.records.rows import SPENDERS, Trial, reason_in
from evaldeco.records.source import RunData
from evaldeco.reports import verdict_wording, wording
from evaldeco.reports.causes import call_excerpts, cut_to_difference, gathering_lines
from evaldeco.reports.document import BLANK, Block, Excerpt, Line, Phrase, Tone, line
from evaldeco.reports.variants_report import choice_text
from evaldeco.reports.wording import counted, cut_middle, outcome_text, score_text, value_text

SHOWN_ROWS = 5
ROWS_SHOWN_BY_RUN = 3
EXCERPT_LENGTH = 400

_ROW_WORDS: dict[Standing | None, Phrase] = {
    None: Phrase("Broke", "bad"),
    "confirmed": Phrase("Broke", "bad"),
    "unexplained": Phrase("Fell", "warning"),
    "in_doubt": Phrase("In doubt", "warning"),
    "flaky": Phrase("Flaky", "quiet"),
}


def diff_report(
    comparison: Comparison, before: RunData, after: RunData, rows: int | None = SHOWN_ROWS
) -> Iterator[Block]:
    """Yield the report, with so many broken `rows` of each eval, or for None all that changed."""
    yield from verdict_lines(comparison)
    for change in comparison.evals:
        yield from changed_rows(change, before, after, rows, ["confirmed"])
    yield BLANK
    answers = [
        (c, name, scorer)
        for c in comparison.evals
        for name, scorer in (*c.scorers.items(), *c.metrics.items())
    ]
    for change, name, scorer in sorted(answers, key=lambda answer: not answer[2].regressed):
        yield from _answer(change, name, scorer)
    yield from gathering_lines(comparison, after)
    yield BLANK
    old, new = wording.run_text(comparison.before), wording.run_text(comparison.after)
    if comparison.ranking:
        [change] = comparison.evals
        old, new = f"{change.before.name} of {old}", f"{change.after.name} of {new}"
    yield line(Phrase(f"From {old} to {new}.", "quiet"))
    yield from caveats(comparison)
    for change in comparison.evals:
        yield from _latency_and_cost(change, before.has_outputs and after.has_outputs)
    yield from recheck_lines(comparison)
    others: list[Standing | None] = [None, "unexplained", "in_doubt"]
    for change in comparison.evals:
        yield from changed_rows(change, before, after, rows, others if rows else [*others, "flaky"])


def gate_report(comparison: Comparison, before: RunData, after: RunData) -> Iterator[Block]:
    """Yield the end of a gated run's report: the rows that matter, and then the verdict."""
    for change in comparison.evals:
        standings: list[Standing | None] = ["confirmed"]
        if not any(row.standing == "confirmed" for row in change.broken_rows):
            failed = any(each.regressed or each.unexplained for each in change.measures)
            standings = [None, "unexplained", "in_doubt"] if failed else []
        yield from changed_rows(change, before, after, ROWS_SHOWN_BY_RUN, standings)
    yield BLANK
    yield from gathering_lines(comparison, after)
    yield from recheck_lines(comparison)
    yield from verdict_lines(comparison)


def verdict_lines(comparison: Comparison) -> Iterator[Line]:
    if comparison.ranking and not comparison.no_verdict:
        yield line(Phrase(choice_text(comparison.ranking), "strong"))
        return
    tone: Tone = "bad" if comparison.has_regression else "good"
    yield line(
        Phrase(verdict_wording.gate_text(comparison), "warning" if comparison.no_verdict else tone)
    )
    yield from map(line, advice(comparison))


def recheck_lines(comparison: Comparison) -> Iterator[Line]:
    """Yield what the rechecks cost, and the rows that fell but were not confirmed."""
    if trials := comparison.recheck_trials:
        rows = sum(map(len, (comparison.rechecks or {}).values()))
        spend = total_spend(s for trial in trials for s in trial.spends)
        cost = f" ({wording.spend_text(spend)})" if spend else ""
        text = f"Rechecked {counted(rows, 'row')} with {counted(len(trials), 'more trial')}{cost}."
        yield line(Phrase(text, "quiet"))
    for standing in ("in_doubt", "flaky"):
        if fallen := comparison.fallen_rows(standing):
            yield line(_ROW_WORDS[standing], f": {counted(len(fallen), 'row')}")
            for change, row in fallen[:ROWS_SHOWN_BY_RUN]:
                evidence = f"{row.scorer} {verdict_wording.evidence_text(row)}"
                yield line(Phrase(f"  {change.label} row {row.after.id}: {evidence}", "quiet"))


def _answer(change: EvalChange, name: str, scorer: ScorerChange) -> Iterator[Block]:
    evidence, within_noise = "", scorer.verdict == "within_noise" and not scorer.regressed
    if scorer.test.moved:
        rows = f": {verdict_wording.moves_text(scorer)}" if change.pairing.pairs else ""
        is_corrected = within_noise and scorer.test.p_value <= ALPHA
        why = ", which chance explains among this many tests" if is_corrected else ""
        evidence = f"{rows} ({verdict_wording.chance_text(scorer)}{why})"
    yield line(
        f"{change.label} / {name}: {score_text(scorer.before)} -> {score_text(scorer.after)}, ",
        Phrase(verdict_wording.verdict_text(scorer), verdict_wording.verdict_tone(scorer)),
        evidence,
    )
    if within_noise and scorer.delta is not None:
        yield line(Phrase(f"  {verdict_wording.sensitivity_text(scorer)}", "quiet"))


def caveats(comparison: Comparison) -> Iterator[Line]:
    """Yield what the numbers leave out, or what else could explain them."""
    compared = [change.before for change in comparison.evals]
    for text in wording.baseline_weaknesses(comparison.before, compared):
        yield line(Phrase(text, "warning"))
    missing = "removed" if comparison.after.is_whole else "not run"
    for change in comparison.evals:
        pairing = change.pairing
        unpaired = {"added": pairing.added, missing: pairing.removed, "edited": pairing.edited}
        notes = []
        if not pairing.pairs and change.delta is not None:
            notes.append("no row in common, so whole means are compared")
        elif pairing.pairs and any(unpaired.values()):
            apart = ", ".join(f"{count:,} {what}" for what, count in unpaired.items() if count)
            notes.append(f"{counted(len(pairing.pairs), 'row')} paired; not compared: {apart}")
        if models := wording.model_change_text(change.before, change.after):
            notes.append(models)
        notes += [f"scorer {name} is new" for name in change.scorers_added]
        notes += [f"scorer {name} is gone" for name in change.scorers_removed]
        notes += [f"metric {name} is gone" for name in change.metrics_removed]
        notes += [
            f"scorer {name} now skips {counted(scorer.newly_skipped, 'row')} that it scored"
            for name, scorer in change.scorers.items()
            if scorer.newly_skipped
        ]
        notes += [
            f"the code of scorer {name} changed"
            for name, scorer in change.scorers.items()
            if scorer.code_changed
        ]
        yield from (line(Phrase(f"{change.label}: {note}.", "warning")) for note in notes)
    for names, side in (
        (comparison.added, comparison.after),
        (comparison.removed, comparison.before),
    ):
        if names:
            yield line(Phrase(f"Only in {side.label}: {', '.join(names)}.", "warning"))


def _latency_and_cost(change: EvalChange, has_outputs: bool) -> Iterator[Block]:
    old, new = change.before.totals, change.after.totals
    facts = (
        ["the task's code changed"]
        if "task" in change.changed and not change.is_between_variants
        else []
    )
    if old.latency_ms and new.latency_ms:
        facts.append(
            f"latency {' -> '.join(map(wording.latency_text, (old.latency_ms, new.latency_ms)))}"
        )
    if has_outputs:  # A baseline file says nothing of what its run spent.
        facts += [
            f"{who} {' -> '.join(map(wording.spend_text, sides))}"
            for who, *sides in zip(SPENDERS, old.spends, new.spends, strict=True)
            if any(sides)
        ]
    yield from (line(Phrase(f"{change.label}: {fact}", "quiet")) for fact in facts)


def changed_rows(
    change: EvalChange,
    before: RunData,
    after: RunData,
    limit: int | None,
    standings: Sequence[Standing | None],
) -> Iterator[Block]:
    """Yield the rows that have these standings. With a `limit`, only so many that fell."""
    rows = change.rows if limit is None else change.broken_rows
    rows = [row for row in rows if row.standing in standings]
    if rows and not before.has_outputs:
        yield line(
            Phrase("A baseline file holds no outputs, so the earlier ones are not shown.", "quiet")
        )
    for row in rows[:limit]:
        yield BLANK
        yield from _row(change, row, before, after, EXCERPT_LENGTH * (10 if limit is None else 1))
    if limit is not None and len(rows) > limit:
        yield BLANK
        verb = "are worse" if change.is_between_variants else "fell"
        yield line(Phrase(f"{len(rows) - limit:,} more {verb} in {change.label}.", "quiet"))


def _row(
    change: EvalChange, row: RowChange, before: RunData, after: RunData, length: int
) -> Iterator[Block]:
    old, new = both_sides(change, row, before, after)
    was, now = grade_row(old.scorers, old.row).means, grade_row(new.scorers, new.row).means
    moves = ", ".join(
        f"{name} {score_text(was[name])} -> {score_text(now[name])}"
        for name in change.scorers
        if name in was and name in now and was[name] != now[name]
    )
    if row.rechecks:
        moves = f"{row.scorer} {verdict_wording.evidence_text(row)}"
    rose = Phrase("Fixed" if row.standing in (None, "confirmed") else "Rose", "good")
    word = _ROW_WORDS[row.standing] if row.fall else rose
    if all(change.scorers[name].code_changed for name in row.moves):  # The app may not have moved.
        word = Phrase("Fell" if row.fall else "Rose", "warning")
    if change.is_between_variants:
        word = Phrase("Worse", "bad") if row.fall else Phrase("Better", "good")
    yield line(word, f" {change.label} row {new.row.id}: {moves}")
    shown = new.row if after.has_outputs else old.row
    fallen = [name for name in now if name in was and now[name] < was[name]]
    if before.has_outputs and after.has_outputs:
        outcomes = _told_apart(old.trial, new.trial, length)
    else:
        outcomes = _outcomes(old.trial, new.trial)
    texts = {
        "input": value_text(shown.input) if before.has_outputs or after.has_outputs else None,
        "expected": value_text(shown.expected) if shown.expected else None,
        "before": outcomes[0] if before.has_outputs else None,
        "after": outcomes[1] if after.has_outputs else None,
        "why": _reasons(new.trial, fallen) or None,
    }
    for label, text in texts.items():
        if text is not None:
            yield Excerpt(label, cut_middle(text, length))
    yield from call_excerpts(call_changes(old.trial, new.trial), length)


def _reasons(trial: Trial, scorers: Sequence[str]) -> str:
    """Return what these scorers said of the trial, such as a failed assertion's message."""
    metadata = trial.scorer_metadata or {}
    reasons = {name: reason_in(metadata.get(name)) for name in scorers}
    return "\n".join(f"{name}: {reason}" for name, reason in reasons.items() if reason)


def _outcomes(old: Trial, new: Trial) -> tuple[str, str]:
    return outcome_text(old.output, old.error), outcome_text(new.output, new.error)


def _told_apart(old: Trial, new: Trial, length: int) -> tuple[str, str]:
    """Return both outcomes in a form whose difference shows, also when cut to this length."""
    was, now = _outcomes(old, new)
    if was.split() == now.split() and old.output != new.output:
        # JSON shows whitespace, and tells "4" from 4.
        was, now = bytes(old.output).decode(), bytes(new.output).decode()
    return cut_to_difference(was, now, length)
