"""`agreement` measures how far a judge's verdicts match labels that you trust."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from evaldeco.errors import EvaldecoError, caller
from evaldeco.scorers.building import check_option
from evaldeco.scorers.values import as_label, is_absent, label_key

NO_VERDICT = "(no verdict)"


class Agreement(NamedTuple):
    """An agreement says how far verdicts match labels. Print it for a summary."""

    rows: int
    observed: float
    """The verdict equals the label on this share of the rows."""
    kappa: float | None
    """Cohen's kappa is None where both sides only ever say one and the same thing."""
    confusion: dict[tuple[str, str], int]
    """Each pair of a label and a verdict has its number of rows."""

    def __str__(self) -> str:
        kappa = "undefined" if self.kappa is None else f"{self.kappa:.2f}"
        lines = [f"agreement {self.observed:.1%} on {self.rows} rows, Cohen's kappa {kappa}"]
        lines += [f"  labelled {a}, judged {b}: {n}" for (a, b), n in self.confusion.items()]
        return "\n".join(lines)


def agreement(labels: Iterable[Any], verdicts: Iterable[Any]) -> Agreement:
    """Measure how far a judge's verdicts match the labels of the same rows.

    Case does not matter, and a verdict of None counts as a disagreement.
    """
    spellings: dict[str, str] = {}

    def spelled(value: Any) -> str:
        """Return the first spelling seen of this label, so that 1, 1.0 and True share a row."""
        return "" if is_absent(value) else spellings.setdefault(label_key(value), as_label(value))

    truth = [spelled(label) for label in labels]
    judged = [spelled(verdict) or NO_VERDICT for verdict in verdicts]
    rows = len(truth)
    check_option(
        rows == len(judged) > 0,
        f"agreement needs a verdict for each label, not {len(judged)} for {rows}.",
    )
    if "" in truth:
        raise EvaldecoError(f"{caller()}: row {truth.index('') + 1} has no label.")
    confusion = Counter(zip(truth, judged, strict=True))
    observed = _matches(confusion) / rows
    return Agreement(rows, observed, cohens_kappa(confusion), dict(sorted(confusion.items())))


def cohens_kappa(confusion: Mapping[tuple[str, str], int]) -> float | None:
    """Return kappa from the count of each (label, verdict), or None if chance gives all matches."""
    labels, verdicts = Counter[str](), Counter[str]()
    for (label, verdict), count in confusion.items():
        labels[label] += count
        verdicts[verdict] += count
    rows = labels.total()
    by_chance = sum(count * verdicts[label] for label, count in labels.items())
    if by_chance == rows**2:
        return None
    return (_matches(confusion) * rows - by_chance) / (rows**2 - by_chance)


def _matches(confusion: Mapping[tuple[str, str], int]) -> int:
    return sum(count for (label, verdict), count in confusion.items() if label == verdict)
