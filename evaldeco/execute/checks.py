"""Combine the results of a row's own checks into its one score, `checks`."""

from collections.abc import Sequence

import msgspec

from evaldeco.analysis.grading import mean, passes
from evaldeco.collect.bound_scorer import BoundScorer
from evaldeco.execute.scoring import record_error, record_metadata
from evaldeco.records.rows import CHECKS, NULL, Trial, reason_in
from evaldeco.records.runs import ScorerInfo


def record_checks(trial: Trial, checks: Sequence[BoundScorer], results: Sequence[Trial]) -> None:
    """Record the mean of the checks, and name each. `results` holds what each check gave."""
    listed, scores, reasons, errors = [], [], [], []
    for check, result in zip(checks, results, strict=True):
        for name in check.names:
            score, threshold = result.scores.get(name), check.part.threshold
            if score is not None and threshold is not None:
                score = float(passes(score, ScorerInfo(name, threshold=threshold)))
            metadata = (result.scorer_metadata or {}).get(name, NULL)
            scores.append(score)
            listed.append({"name": name, "score": score, "metadata": metadata})
            if failure := (result.scorer_errors or {}).get(name):
                errors.append(
                    msgspec.structs.replace(failure, message=f"{name}: {failure.message}")
                )
            elif score is not None and score < 1:
                reasons.append(f"{name}: {reason_in(metadata) or f'scored {score:.3g}'}")

    reason = {"reason": "; ".join(reasons)} if reasons else {}
    record_metadata(trial, CHECKS, msgspec.json.encode({**reason, "checks": listed}))
    if errors:  # A mean of the other checks could hide the one that would have failed.
        record_error(trial, CHECKS, errors[0])
    elif (average := mean(scores)) is not None:
        trial.scores[CHECKS] = average
