import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaldeco.analysis.tally import Tally
from evaldeco.records.rows import NULL, RowResult, Trial
from evaldeco.records.runs import ScorerInfo

row_scores = st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=4), max_size=20)


def rows_from(scores):
    return [
        RowResult(n, str(n), "", NULL, NULL, [Trial(NULL, n + 1, {"s": each}) for each in trials])
        for n, trials in enumerate(scores)
    ]


def totals(rows):
    tally = Tally([ScorerInfo("s")])
    tally.add(rows)
    return tally.totals()


@given(row_scores)
def test_the_mean_and_its_error_are_over_rows_not_trials(scores):
    means = [sum(trials) / len(trials) for trials in scores]
    found = totals(rows_from(scores)).stats["s"]
    assert found.mean == (pytest.approx(sum(means) / len(means)) if means else None)
    varied = len(means) > 1 and max(means) - min(means) > 1e-9
    expected = pytest.approx(stats.sem(means) if varied else 0, abs=1e-9)
    assert found.stderr == (expected if len(means) > 1 else None)


@given(row_scores, row_scores)
def test_totals_ignore_order_and_rows_taken_back(kept, withdrawn):
    tally, rows = Tally([ScorerInfo("s")]), rows_from(kept)
    tally.add(rows_from(withdrawn))
    for row in random.Random(0).sample(rows, len(rows)):
        tally.add([row])
    tally.add(rows_from(withdrawn), weight=-1)
    assert tally.totals() == totals(rows)


def test_latency_is_the_nearest_rank():
    assert msgspec.structs.astuple(totals(rows_from([[1]] * 200)).latency_ms) == (100, 190)
