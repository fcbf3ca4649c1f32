"""One judge, several criteria, one request."""

import json

import pytest

from evaldeco import EvaldecoError, evaluate
from evaldeco.dsl.scorer import ScorerError
from evaldeco.scorers import judge

CRITERIA = {"correct": "Is it right?", "Polite": "Is it polite?", "brief": "Is it short?"}


def reply(**verdicts):
    return json.dumps({k: {"rationale": f"on {k}", "verdict": v} for k, v in verdicts.items()})


WHOLE = reply(correct="pass", Polite="fail", brief="pass")


def test_three_criteria_make_one_request_a_trial(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.will_say(WHOLE)
    quality = judge(criteria=CRITERIA, model="m", base_url=server.url, api_key="k")
    summary = evaluate("t", task=str, data=[(1, 1), (2, 2)], scorers=quality, trials=2)
    assert len(server.requests) == summary.usage.judge.calls == 4
    assert summary.average_scores == {"correct": 1, "Polite": 0, "brief": 1}
    assert {each.name: each.description for each in summary.scorers} == CRITERIA
    told = summary.results[0].scores["Polite"].metadata
    assert told == {"verdict": "fail", "rationale": "on Polite"}
    request = server.requests[0]
    assert request["response_format"]["json_schema"]["schema"]["required"] == list(CRITERIA)
    assert all(text in request["messages"][0]["content"] for text in CRITERIA.values())


@pytest.mark.parametrize(
    "unusable",
    [
        reply(correct="pass", Polite="pass"),
        reply(correct="pass", Polite="maybe", brief="pass"),
        '{"verdict": "pass"}',
        WHOLE + reply(brief="fail"),
        WHOLE[:-1] + ', "brief": {"verdict": "fail"}}',
        f"<think>{WHOLE}</think>",
        f"The output says {WHOLE}",
    ],
)
def test_a_reply_must_hold_one_verdict_of_its_own_for_each(unusable):
    judged = WHOLE if unusable.startswith("The output") else "hello"
    with pytest.raises(ScorerError, match="no valid verdict"):
        judge(criteria=CRITERIA, model=lambda messages: unusable)(output=judged)
    replies = iter([unusable, WHOLE])
    scores = judge("Be strict.", criteria=CRITERIA, model=lambda _: next(replies))(output=judged)
    assert [each.score for each in scores.values()] == [1, 0, 1]


@pytest.mark.parametrize("criteria", [{}, ["a"], {"a": ""}, {"a": "?", "A": "?"}])
def test_criteria_are_checked(criteria):
    with pytest.raises(EvaldecoError, match="criteria maps names"):
        judge("Be strict.", criteria=criteria, model=print)
