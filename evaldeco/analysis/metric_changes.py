"""Compare the metrics of two runs of an eval, without calling the user's code."""

from collections.abc import Iterable, Sequence

from xxhash import xxh3_64_hexdigest

from evaldeco.analysis.changes import EvalChange, MetricChange
from evaldeco.analysis.grading import ROUNDING, mean
from evaldeco.analysis.measuring import BuiltIn, for_metrics, output_json
from evaldeco.analysis.metric_tests import RowPair, halves_test, permutation_test
from evaldeco.analysis.pairing import Pairing
from evaldeco.analysis.significance import PairedTest
from evaldeco.metrics.classification import stored_class
from evaldeco.records.fingerprints import fingerprints_differ
from evaldeco.records.metrics import MetricInfo, MetricStats, MetricTest
from evaldeco.records.rows import RowResult
from evaldeco.records.source import RunScores


def compare_metrics(
    before: RunScores, after: RunScores, change: EvalChange
) -> dict[str, MetricChange]:
    """Return the change in each metric that both evals have, before any gate judges it."""
    old, new = change.before, change.after
    old_code = {each.name: each.fingerprint for each in old.definition.metrics}
    pairs = paired_rows(change.pairing, before.results(old.name), after.results(new.name))
    kept = after.run.metric_tests.get(new.name)
    tests = kept.tests if kept and kept.baseline_digest == baseline_digest(pairs) else {}
    moves = [(o, n, move) for o, n in pairs if abs(move := _accuracy(n) - _accuracy(o)) > ROUNDING]
    changes = {}
    for info in new.definition.metrics:
        if info.name in old_code:
            test = tests.get(info.name) or _test_without_code(info, change, pairs)
            own = [move for *pair, move in moves if _concerns(info, pair)]
            changes[info.name] = MetricChange(
                test.before if test else None,
                test.after if test else None,
                _as_paired_test(test or MetricTest(None, None)),
                broke=sum(move < 0 for move in own),
                fixed=sum(move > 0 for move in own),
                code_changed=fingerprints_differ(old_code[info.name], info.fingerprint),
                evidence=test,
            )
    return changes


def paired_rows(
    pairing: Pairing, before: Iterable[RowResult], after: Iterable[RowResult]
) -> list[RowPair]:
    old, new = ({row.position: for_metrics(row) for row in rows} for rows in (before, after))
    return [(old[one.position], new[other.position]) for one, other in pairing.pairs]


def baseline_digest(pairs: Sequence[RowPair]) -> str:
    """Hash the earlier outputs, in the same way for a run and for its baseline file."""
    rows = (
        (new.id, sorted(output_json(bytes(trial.output)) or b"" for trial in old.trials))
        for old, new in pairs
    )
    return xxh3_64_hexdigest(repr(sorted(rows)).encode())


def _test_without_code(
    info: MetricInfo, change: EvalChange, pairs: Sequence[RowPair]
) -> MetricTest | None:
    if info.formula:
        return permutation_test(BuiltIn(info.formula), pairs)
    pairing = change.pairing
    if pairing.added or pairing.removed or pairing.edited:
        return None
    records = change.before, change.after
    return halves_test(*(each.totals.metrics.get(info.name, MetricStats()) for each in records))


def _as_paired_test(test: MetricTest) -> PairedTest:
    if test.before is None or test.after is None:
        return PairedTest(None, None, 1.0, moved=False, pairs={})
    delta = test.after - test.before
    moved = abs(delta) > ROUNDING
    return PairedTest(delta if moved else 0.0, test.stderr, test.p_value, moved, pairs={})


def _accuracy(row: RowResult) -> float:
    wanted = stored_class(bytes(row.expected))
    return mean(wanted is not None and given == wanted for given in _predicted(row)) or 0.0


def _predicted(row: RowResult) -> list[str | None]:
    return [stored_class(bytes(trial.output)) for trial in row.trials]


def _concerns(info: MetricInfo, pair: Sequence[RowResult]) -> bool:
    """Say whether the row bears on a metric that is taken over some classes only."""
    if not (info.formula and info.formula.classes):
        return True
    classes = {stored_class(bytes(pair[1].expected))}
    if info.formula.kind != "recall":
        classes.update(*map(_predicted, pair))
    return not classes.isdisjoint(info.formula.classes)
