"""Say how well one run pins down a scorer, by the interval around its mean, pass@k and pass^k."""

from math import comb, sqrt

_Z_95 = 1.959963984540054


def interval(
    mean: float | None, stderr: float | None, rows: int, binary: bool
) -> tuple[float, float] | None:
    """Return the 95% interval for a mean of row scores, or None where the rows give none.

    This is Wilson's interval, extended to any score in 0..1. Unlike mean ± 1.96 stderr, it allows
    for rare rows that the suite happens to lack, so ten perfect rows do not give [1, 1].
    """
    if mean is None:
        return None
    if binary:
        variance = mean * (1 - mean)
    elif stderr is None:
        return None
    else:
        variance = stderr**2 * (rows - 1)
    return mean - _reach(mean, variance, rows), mean + _reach(1 - mean, variance, rows)


def _reach(room: float, variance: float, rows: int) -> float:
    """Return how far the true mean may lie towards an end of the scale that is `room` away.

    Moving a share s of the rows to that end shifts the mean by s * room and makes the variance
    (1 - s) * (variance + s * room²). Solve for the s that is 1.96 standard errors away.
    """
    if room**2 == 0:
        return 0.0
    a = room**2 * (1 + rows / _Z_95**2)
    b = room**2 - variance
    root = sqrt(b**2 + 4 * a * variance)
    share = (b + root) / (2 * a) if b >= 0 else 2 * variance / (root - b)  # neither form cancels
    return room * min(share, 1.0)


def pass_at_k(n: int, c: int, k: int) -> float:
    """Estimate without bias the chance that any of k trials passes, from c passes in n >= k."""
    return 1 - pass_all_k(n, n - c, k)


def pass_all_k(n: int, c: int, k: int) -> float:
    """Estimate without bias the chance that all of k trials pass, from c passes in n >= k."""
    return comb(c, k) / comb(n, k)
