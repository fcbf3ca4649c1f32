"""Define the JSON of a ranking of variants."""

from msgspec import Struct

from evaldeco.analysis.limits import cost_of_a_trial, p95_ms
from evaldeco.analysis.variants import Placing, Ranking
from evaldeco.records.json_object import JsonObject


class VariantShape(Struct, JsonObject):
    name: str
    score: float | None
    interval: tuple[float, float] | None
    cost: float | None
    """The task cost so many dollars in an average trial."""
    p95_ms: float | None
    place: Placing | None


class RankingShape(Struct, JsonObject):
    name: str
    rows: int
    ranking: list[VariantShape]


def ranking_shape(ranking: Ranking) -> RankingShape:
    variants = [
        VariantShape(record.name, score, interval, cost_of_a_trial(record), p95_ms(record), place)
        for record, score, interval, place in ranking.variants
    ]
    return RankingShape(ranking.name, ranking.rows, variants)
