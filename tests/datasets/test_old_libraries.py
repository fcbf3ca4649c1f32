import hypothesis
import pytest
from hypothesis import strategies

from evaldeco import EvaldecoError, evaluate
from evaldeco.scorers import exact_match


def test_a_hypothesis_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(hypothesis, "__version_info__", (6, 133, 0))
    monkeypatch.setattr(hypothesis, "__version__", "6.133.0")
    with pytest.raises(EvaldecoError, match=r"Hypothesis 6\.134 or newer, and this is 6\.133\.0"):
        evaluate("old", task=str, data=strategies.integers(), scorers=exact_match)
