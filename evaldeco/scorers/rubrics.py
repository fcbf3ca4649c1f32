"""A rubric holds a judge's instructions. Two are ready to use."""

from typing import NamedTuple


class Rubric(NamedTuple):
    text: str
    name: str = "judge"
    include: tuple[str, ...] | None = None


CORRECTNESS = Rubric(
    name="correctness",
    include=("input", "expected", "output"),
    text="""\
Is the output a correct answer to the input? Take the expected answer as the truth.
Pass: the output gives the facts of the expected answer that the input asks for, and contradicts
none. Wording, format, length and further harmless detail do not matter.
Fail: it contradicts the expected answer, leaves out something that was asked for, offers several
answers without choosing, or declines to answer where the expected answer does not.""",
)
"""This rubric for `judge` passes an output that agrees with the expected answer."""

FAITHFULNESS = Rubric(
    name="faithfulness",
    include=("input", "context", "output"),
    text="""\
Is the output faithful to the context, the source material given with it?
Pass: every factual claim in the output is stated in the context or follows directly from it.
Saying that the context does not hold the answer is faithful.
Fail: any claim contradicts the context or is absent from it, even one that you know to be true.""",
)
"""This rubric for `judge` passes an output whose every claim the `context` supports."""
