"""Estimate the pass rate that reviewers would give a run, from a judge and a labelled sample.

This is prediction-powered inference with a tuned weight (Angelopoulos, Duchi and Zrnic, 2023):
the sample's pass rate, plus the weight times the amount by which the judge passes more of the run
than of the sample. For a judge that says pass or fail, the best weight is the gap between the
reviewers' pass rates under its two verdicts. So a judge that knows nothing gets no weight.
"""

from math import hypot

from evaldeco.analysis.rates import PairCounts, Rate, rate


def labelled_pass_rate(sample: PairCounts) -> Rate | None:
    """Return the share of the sample that the reviewers passed."""
    passed = sum(count for (label, _), count in sample.items() if label == "pass")
    return rate(passed, sum(sample.values()))


def corrected_pass_rate(sample: PairCounts, judged: Rate) -> Rate | None:
    """Correct the judge's pass rate on the whole run by a sample that was drawn at random.

    The interval combines the Wilson intervals of the three shares that the estimate is made of
    (Zou and Donner, 2008). Unlike a normal interval, it allows for mistakes of the judge that
    the sample happens to lack.
    """
    if not (overall := labelled_pass_rate(sample)):
        return None
    unknown = Rate(overall.value, (0.0, 1.0))
    if_passed, if_failed = (
        labelled_pass_rate({pair: n for pair, n in sample.items() if pair[1] == verdict}) or unknown
        for verdict in ("pass", "fail")
    )
    weight = if_passed.value - if_failed.value
    estimate = if_failed.value + weight * judged.value
    slopes = [(if_passed, judged.value), (if_failed, 1 - judged.value), (judged, weight)]
    shifts = [
        sorted(slope * (bound - share.value) for bound in share.interval) for share, slope in slopes
    ]
    down, up = (hypot(*side) for side in zip(*shifts, strict=True))
    return Rate(estimate, (max(estimate - down, 0.0), min(estimate + up, 1.0)))
