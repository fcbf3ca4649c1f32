"""The results, as a Markdown table."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.measuring import Sample

HEAD = "| Work | evaldeco | Beside | Result | Target | Met |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Line:
    work: str
    ours: Sample
    others: Mapping[str, Sample]
    result: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        others = "; ".join(f"{name} {sample}" for name, sample in self.others.items())
        met = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.work} | {self.ours} | {others} | {self.result} | {self.target} | {met} |"


def speedup(work: str, times: Mapping[str, Sample], over: str, wanted: float | None) -> Line:
    """`times` holds evaldeco's and the others'."""
    others = dict(times)
    ours = others.pop("evaldeco")
    ratio = others[over].seconds / ours.seconds
    goal = (f"{wanted:g}x", ratio >= wanted) if wanted else ("", None)
    return Line(work, ours, others, f"{ratio:.2f}x as fast as {over}", *goal)
