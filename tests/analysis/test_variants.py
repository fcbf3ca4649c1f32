"""Variants are named, ranked on paired rows, and compared as alternatives."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldeco.analysis.tally import Tally
from evaldeco.analysis.variants import rank
from evaldeco.records.rows import NULL, RowResult, RowScores, Trial
from evaldeco.records.runs import EvalDefinition, EvalRecord, ScorerInfo, Totals
from evaldeco.reports.names import shortened_apart

MODELS = """
    from evaldeco import eval_case, record_usage

    SKILL = {
        "anthropic/claude-sonnet-4-5-20250929": (38, 0.017),
        "anthropic/claude-sonnet-4-5-20251101": (36, 0.004),
        "gpt-4o-mini": (14, 0.00017),
    }
    PROMPTS = {"short": "Be brief.", "long": "Think it through, step by step. " * 40}

    def right(output, expected):
        return output.startswith(expected)

    @eval_case(
        data=[(n, f"{n} euros") for n in range(40)],
        scorers=[right],
        params={"model": list(SKILL), "prompt": PROMPTS},
    )
    def support_agent(n, model, prompt):
        skill, cost = SKILL[model]
        is_long = prompt == PROMPTS["long"]
        record_usage(model=model, input_tokens=99, cost=2 * cost if is_long else cost)
        return f"{n if n < skill + is_long else 'Some'} euros, says {model}"
"""
BEST = "support_agent[model=anthropic/claude-sonnet-4-5-20250929,prompt=long]"
WORST = "support_agent[model=gpt-4o-mini,prompt=short]"


def entrant(name, rows):
    scores = [RowScores(n, str(n), "", json.dumps(trials)) for n, trials in enumerate(rows)]
    return EvalRecord(EvalDefinition(name), Totals()), scores


def places(**variants):
    entrants = [entrant(name, [[{"s": s}] for s in scores]) for name, scores in variants.items()]
    return {each.record.name: each.place for each in rank("e", entrants).variants}


def test_pairing_sees_a_gap_that_overlapping_intervals_hide():
    best = [1] * 60 + [0] * 40
    assert places(swapped=[*best[1:][::-1], 0], subset=[0] * 8 + best[8:], best=best) == {
        "best": "best",
        "swapped": "within_noise",
        "subset": "worse",
    }


def test_a_variant_that_ran_only_the_easy_rows_does_not_win():
    assert places(cut=[1, 1, 0], whole=[1, 1, 1, 0, 0, 0])["whole"] == "best"


def test_equal_variants_are_seldom_called_worse():
    draw = random.Random(0).random
    runs = [{name: [int(draw() < 0.6) for _ in range(40)] for name in "abcd"} for _ in range(200)]
    assert sum("worse" in places(**run).values() for run in runs) <= 10


TRIAL = st.dictionaries(st.sampled_from("ab"), st.sampled_from([0.0, 0.3, 1.0]))


@given(st.lists(st.lists(TRIAL, min_size=2, max_size=2), min_size=2, max_size=8))
def test_a_variants_score_is_its_evals(rows):
    tally = Tally([ScorerInfo("a"), ScorerInfo("b")])
    tally.add([RowResult(0, "", "", NULL, NULL, [Trial(NULL, 0, t) for t in row]) for row in rows])
    totals = tally.totals()
    first, second = rank("e", [entrant("x", rows), entrant("y", rows)]).variants
    assert first.score == pytest.approx(totals.score)
    assert second.place != "worse"
    if (
        len(scored := [each for each in totals.stats.values() if each.scored]) == 1
        and scored[0].scored > 1
    ):
        assert first.interval == pytest.approx(scored[0].interval, abs=1e-6)


@given(st.lists(st.text("ab", max_size=30), max_size=6), st.integers(9, 20))
def test_shortened_names_fit_and_still_differ(tails, width):
    names = {f"a common start {tail} and a common end" for tail in tails}
    labels = set(shortened_apart(names, width).values())
    assert len(labels) == len(names)
    assert all(len(label) <= width for label in labels)


def test_three_models_by_two_prompts_fit_80_columns_and_the_better_is_named(project):
    project.write("models.eval.py", MODELS)
    lines = project.cli("run").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    ranked = [line.split() for line in lines[2:8]]
    assert [words[-1] for words in ranked] == ["best", *["~best"] * 3, "worse", "worse"]
    assert ranked[0][0].endswith("50929")
    assert ranked[0][1:5] == ["long", "0.975", "0.87-1.00", "$0.0340"]
    [shown] = project.json("show")["variants"]
    assert [shown["ranking"][at]["name"] for at in (0, -1)] == [BEST, WORST]

    for sides, exit in (((BEST, WORST), 1), ((WORST, BEST), 0)):
        command = ["diff", "latest", "latest", "--evals", *sides]
        assert project.json(*command, exit=exit)["better"] == BEST
        table = project.cli(*command, "--format", "table", exit=exit).stdout
        assert f"{BEST} is better than {WORST}: 0.975 against 0.350" in table
        assert not any(word in table.lower() for word in ("regress", "broke", "fixed", "fell"))
