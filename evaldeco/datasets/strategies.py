"""Draw rows from a Hypothesis strategy, the same rows in every run.

`@given` with a seed will not do: it mixes in constants that it finds in the user's own modules,
so editing the app would change the rows. That is why this uses the engine beneath it.
"""

from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from hypothesis.control import BuildContext
from hypothesis.errors import StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import HypothesisProvider
from hypothesis.strategies import SearchStrategy

from evaldeco.datasets.raw_rows import is_pair
from evaldeco.errors import EvaldecoError, Place
from evaldeco.records.identity import canonical

MAX_FRUITLESS_DRAWS = 1000


class _WithoutConstants(HypothesisProvider):
    def _maybe_draw_constant(self, *_: Any, **__: Any) -> None:
        return None


def draw_rows(strategy: SearchStrategy[Any], n: int, seed: int, place: Place) -> Iterator[Any]:
    """Draw `n` different rows, or all that the strategy has if that is fewer."""
    random = Random(seed)
    seen: set[bytes] = set()
    fruitless = 0
    while len(seen) < n and fruitless < MAX_FRUITLESS_DRAWS:
        fruitless += 1
        data = ConjectureData(random=random, provider=_WithoutConstants)
        try:
            with BuildContext(data, wrapped_test=draw_rows):
                value = data.draw(strategy)
        except (StopTest, UnsatisfiedAssumption):
            continue
        if (content := canonical(value)) not in seen:
            seen.add(content)
            fruitless = 0
            is_row = isinstance(value, Mapping) or (type(value) is tuple and is_pair(value))
            yield value if is_row else {"input": value}
    if not seen:
        raise EvaldecoError(
            f"{place}: the strategy gave no value in {MAX_FRUITLESS_DRAWS} draws. "
            "Loosen its filters and assumptions."
        )
