"""Advise on what to do after a comparison that leaves a question open."""

import shlex

from evaldeco.analysis.compare import Comparison

FIRM_TRIALS = 5


def advice(comparison: Comparison) -> list[str]:
    """Return what to do next, as sentences. A clear verdict needs none."""
    if gaps := comparison.gaps:
        return list(dict.fromkeys(f"{gap.advice}." for gap in gaps if gap.advice))
    if comparison.ranking:
        return []
    before = comparison.before
    if comparison.has_regression and not comparison.is_beyond_noise:
        is_file = before.started_at is None
        command = shlex.join(
            ["evaldeco", "run", "--against", before.run_id if is_file else before.label]
        )
        gate = "" if comparison.gate == "auto" else " --gate auto"
        return [f"To tell broken rows from flaky ones, `{command}{gate}`."]
    if not comparison.has_regression and (doubtful := comparison.fallen_rows("in_doubt")):
        most = max(change.before.definition.trials for change, _ in doubtful)
        trials = max(FIRM_TRIALS, 2 * most)
        note = shlex.quote(before.note or "baseline")
        return [
            "For a firmer baseline, go back to its code and "
            f"`evaldeco run --trials {trials} --note {note}`."
        ]
    return []
