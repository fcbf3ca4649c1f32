import hypothesis
import pytest
from hypothesis import strategies

from evaldeco import EvaldecoError, evaluate
from evaldeco.scorers import exact_match
from tests.evals import write_eval


def test_a_hypothesis_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(hypothesis, "__version_info__", (6, 133, 0))
    monkeypatch.setattr(hypothesis, "__version__", "6.133.0")
    with pytest.raises(EvaldecoError, match=r"Hypothesis 6\.134 or newer, and this is 6\.133\.0"):
        evaluate("old", task=str, data=strategies.integers(), scorers=exact_match)


def test_a_price_list_that_is_too_old_leaves_the_cost_unknown(project):
    project.write("genai_prices.py", '__version__ = "0.0.54"')
    write_eval(
        project,
        """
        @eval_case(data=numbers(1), scorers=exact_match)
        def task(n):
            record_usage(model="gpt-4o", input_tokens=10, output_tokens=1)
            return n
        """,
    )
    usage = project.json("run", "--json")["evals"][0]["usage"]["task"]
    assert (usage["input_tokens"], usage["cost"]) == (10, None)
