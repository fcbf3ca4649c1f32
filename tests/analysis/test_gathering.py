import json
import random

import pytest
from scipy.stats import hypergeom

from evaldeco.analysis.gathering import Gathering, _chance, gatherings_among


def rows(count, **metadata):
    return [json.dumps(metadata)] * count


def test_a_value_is_named_only_where_it_says_more_than_its_share():
    refunds, others = rows(20, topic="refunds", lang="en"), rows(80, topic="other", lang="en")
    broken = refunds[:11] + others[:1]
    assert gatherings_among(broken, refunds + others) == [("topic", "refunds", 11, 12, 20, 100)]
    assert gatherings_among(broken, refunds * 4 + others[:10]) == []


def test_a_slight_excess_among_many_rows_is_not_named():
    one, other = rows(50_000, half=1), rows(50_000, half=2)
    assert gatherings_among(one[:6000] + other[:5000], one + other) == []


def test_each_tag_of_a_list_counts_once_and_true_is_not_one():
    tagged, plain = rows(5, tags=["eu", "eu"], vip=True), rows(30, tags=[], vip=1)
    assert [each[:3] for each in gatherings_among(tagged, tagged + plain)] == [
        ("tags", "eu", 5),
        ("vip", True, 5),
    ]


def test_rows_that_break_at_random_seldom_seem_to_gather():
    chance = random.Random(0)
    compared = [json.dumps({f"k{n}": chance.randrange(n) for n in (2, 3, 5, 8)}) for _ in range(60)]
    leads = sum(bool(gatherings_among(chance.sample(compared, 10), compared)) for _ in range(400))
    assert leads <= 20


def test_the_chance_is_that_of_fishers_test():
    assert _chance(Gathering("k", "v", 7, 12, 20, 100)) == pytest.approx(
        hypergeom.sf(6, 100, 20, 12)
    )
