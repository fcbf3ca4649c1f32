"""`similarity` measures how close two texts are in meaning, by the user's embedding function."""

import math
from collections.abc import Awaitable, Callable, Iterable
from operator import mul
from typing import Any, overload

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, scorer
from evaldeco.scorers.building import Dialogue, async_like, check_option, converse
from evaldeco.scorers.revisions import built_in
from evaldeco.scorers.values import as_composed_text, required, zero

Vector = Iterable[float]


@overload
def similarity(embed: Callable[[str], Vector]) -> Scorer[..., Score]: ...
@overload
def similarity(embed: Callable[[str], Awaitable[Vector]]) -> Scorer[..., Awaitable[Score]]: ...
def similarity(embed: Callable[[str], Any]) -> Scorer[..., Any]:
    """Build a scorer from a sync or async function that turns one text into a vector."""
    check_option(
        callable(embed), f"similarity takes a function from text to a vector, not {embed!r}."
    )

    @built_in("similarity")
    def similarity(output: Any, expected: Any = MISSING) -> Any:
        """The score is the cosine of the two texts' embeddings, or 0 if that is negative."""
        return converse(
            _cosine(as_composed_text(output), as_composed_text(required(expected))), embed
        )

    return scorer(async_like(embed, similarity))


def _cosine(output: str, expected: str) -> Dialogue:
    # Embedding servers refuse empty text.
    if not expected.strip():
        raise ScorerError("the expected text is empty, so it has no meaning to compare with.")
    if not output.strip():
        return zero("the output is empty")
    given = _vector((yield output))
    wanted = _vector((yield expected))
    if len(given) != len(wanted):
        raise ScorerError(f"embed returned vectors of {len(given)} and {len(wanted)} numbers.")
    if not any(wanted):
        raise ScorerError("embed returned only zeros for the expected text.")
    if not any(given):
        return zero("the output's embedding is all zeros")
    cosine = float(sum(map(mul, given, wanted))) / (math.hypot(*given) * math.hypot(*wanted))
    return Score(min(max(cosine, 0.0), 1.0), {"cosine": cosine})


def _vector(embedding: Any) -> list[float]:
    try:
        vector = list(embedding.tolist() if hasattr(embedding, "tolist") else embedding)
        if vector and math.isfinite(sum(vector)):
            return vector
    except TypeError:
        pass
    raise ScorerError(f"embed must return one vector of finite numbers, not {embedding!r:.80}")
