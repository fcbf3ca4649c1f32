import subprocess
import sys

import pytest

from evaldeco import evaluate, scorer, scorers
from evaldeco.dsl.scorer import ScorerError
from evaldeco.provenance.fingerprint import fingerprint
from evaldeco.scorers import chat, judge, numeric, regex

PASS = '{"rationale": "It is polite.", "verdict": "pass"}'
NEED_EXPECTED = [
    *("exact_match", "levenshtein", "contains", "numeric", "one_of", "token_f1", "json_match"),
    *("tool_calls", "recall_at_k", "mrr", "ndcg"),
]


def judged(project, server, exit=0, options="", env=None):
    project.write(
        "polite.eval.py",
        f"""
        from evaldeco import eval_case
        from evaldeco.scorers import judge

        polite = judge("Is it polite?", model="gpt-4o", base_url={server.url!r})
        eval_case(lambda text: text, name="e", data=[{{"input": "Hi"}}], scorers=polite, {options})
        """,
    )
    project.cli("run", exit=exit, env=env)
    return project.results()[0]


def test_importing_and_building_scorers_loads_no_library():
    program = """
import sys
from evaldeco.scorers import *
judge(CORRECTNESS, model="m", base_url="http://127.0.0.1:1"), json_schema({}), numeric(tolerance=1)
heavy = {"asyncio", "jsonschema", "msgspec", "openai", "rapidfuzz", "genai_prices", "decimal"}
print(heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_scorers_work_bare_with_options_and_stacked(project):
    project.write(
        "pi.eval.py",
        """
        from autoevals import Levenshtein
        from evaldeco import dataset, eval_case, scorer
        from evaldeco.scorers import numeric, one_of, regex, similarity

        async def embed(text):
            return [1, len(text)]

        @eval_case(scorers=[similarity(embed), regex("3"), scorer(Levenshtein(), name="theirs")])
        @dataset([("pi", "3.15")])
        @numeric
        @scorer(numeric(tolerance=0.01), name="close")
        @one_of(["3.14"])
        def constant(name):
            return "3.14"
        """,
    )
    assert project.json("run", "--json")["evals"][0]["average_scores"] == pytest.approx(
        {"similarity": 1, "regex": 1, "theirs": 0.75, "numeric": 0, "close": 1, "one_of": 1}
    )


def test_a_row_without_expected_is_an_error_for_every_scorer_that_needs_one():
    parts = [getattr(scorers, name) for name in NEED_EXPECTED]
    parts.append(scorers.similarity(lambda text: [1]))
    summary = evaluate("e", data=[{"input": "a"}], task=lambda text: None, scorers=parts)
    assert summary.errors == 1
    assert list(summary.average_scores.values()) == [None] * len(parts)


def test_options_change_a_scorer_s_fingerprint_and_a_key_does_not():
    def named(rubric="Good?", model="m", **options):
        return judge(rubric, model=model, base_url="http://127.0.0.1:1", **options)

    parts = [numeric, numeric(tolerance=1), regex("a"), regex("b"), scorers.mrr, scorers.mrr(2)]
    parts += [named(), named("Bad?"), named(model="n"), named(request={"temperature": 1})]
    parts += [named(choices={"a": 1, "b": 0}), scorers.json_schema({}), scorers.one_of(["a"])]
    assert len(set(map(fingerprint, parts))) == len(parts)
    assert fingerprint(named(api_key="a")) == fingerprint(scorer(named(api_key="b")))


def test_a_judge_outlasts_429_and_500_and_stores_its_rationale_and_usage(project, server):
    server.will_fail(429, retry_after="1.5")
    server.will_fail(500)
    server.will_say(PASS)
    row = judged(project, server, env={"OPENAI_API_KEY": "meant-for-another-server"})
    assert row["scores"]["judge"]["metadata"] == {"verdict": "pass", "rationale": "It is polite."}
    first, second, last = server.requests
    assert second["time"] - first["time"] >= 1.5
    assert "temperature" not in last
    assert last["response_format"]["type"] == "json_schema"
    assert "meant-for" not in str(last["headers"])
    assert row["trace"]["usage"] == []
    [usage] = row["trace"]["judge_usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (1000, 100)
    assert usage["cost"] == pytest.approx(0.0035)


def test_a_server_that_stays_down_is_an_error_and_never_a_score(project, server):
    server.will_fail(500)
    row = judged(project, server, exit=1, options="retries=1")
    assert (row["status"], row["scores"]["judge"]["score"]) == ("error", None)
    assert "status 500" in str(row)
    assert len(server.requests) == 6


def test_missing_usage_is_unknown_and_an_invalid_reply_is_kept(project, server):
    server.will_say("Looks fine to me!", usage=False)
    row = judged(project, server, exit=1)
    assert row["scores"]["judge"]["metadata"]["reply"] == "Looks fine to me!"
    calls = [(each["tokens_known"], each["cost"]) for each in row["trace"]["judge_usage"]]
    assert calls == [(False, None)] * 3


def test_a_server_that_refuses_a_schema_is_asked_without_one(server):
    server.will_fail(400, "response_format is not supported")
    server.will_say(PASS)
    polite = judge("Polite?", model="m", base_url=server.url, request={"temperature": 0.5})
    assert [polite("Hi").score, polite("Hello").score] == [1, 1]
    assert ["response_format" in request for request in server.requests] == [True, False, False]
    assert server.requests[-1]["temperature"] == 0.5


def test_the_environment_s_headers_go_only_to_the_environment_s_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ours-1\nAuthorization: Bearer ours-2")
    monkeypatch.setenv("OPENAI_ORG_ID", "ours-3")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "ours-4")
    server.will_say(PASS)
    judge("Polite?", model="m", base_url=server.url)("Hi")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    judge("Polite?", model="m")("Hi")
    other, usual = (str(request["headers"]) for request in server.requests)
    assert "ours" not in other and "ours-3" in usual and "ours-4" in usual


def test_a_key_that_the_server_echoes_is_not_in_the_error(server):
    server.will_fail(401, "Incorrect key: my-own-key")
    with pytest.raises(Exception, match=r"status 401.*Incorrect key: \[redacted\]"):
        judge("Polite?", model="m", base_url=server.url, api_key="my-own-key")("Hi")
    assert server.requests[0]["headers"]["Authorization"] == "Bearer my-own-key"


def test_an_unrelated_400_leaves_the_schema_on_for_later_rows(server):
    server.will_fail(400, "the upstream model is busy")
    server.will_say(PASS)
    polite = judge("Polite?", model="m", base_url=server.url)
    assert [polite("Hi").score, polite("Hello").score] == [1, 1]
    assert ["response_format" in request for request in server.requests] == [True, False, True]


@pytest.mark.parametrize(
    ("choice", "problem"),
    [
        ({"finish_reason": "length", "message": {"content": f"maybe {PASS}, but"}}, "token limit"),
        ({"finish_reason": "length", "message": {"content": None}}, "token limit"),
        ({"finish_reason": "content_filter"}, "content filter"),
        ({"message": {"content": None, "refusal": "I cannot."}}, "refused: I cannot"),
        ({"message": {"content": [{"type": "refusal", "refusal": "No."}]}}, "refused: No"),
    ],
)
def test_an_unfinished_or_refused_reply_is_named_after_one_call(server, choice, problem):
    server.will_send({"choices": [choice]})
    with pytest.raises(ScorerError, match=problem):
        judge("Polite?", model="m", base_url=server.url)("Hi")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": 502, "message": "Provider returned error"}},
        {"error": "overloaded"},
        {"choices": []},
        {"choices": [None]},
        {"choices": [{"index": 0}]},
        {"choices": [{"finish_reason": "error", "message": {"content": PASS}}]},
        {"choices": [{"error": {"code": 429}, "message": {"content": PASS}}]},
    ],
)
def test_a_failure_with_status_200_is_tried_again(server, monkeypatch, body):
    monkeypatch.setattr(chat, "OUTAGE_PAUSES", (0, 0))
    server.will_send(body)
    polite = judge("Polite?", model="m", base_url=server.url)
    with pytest.raises(chat.ServerError, match=r"the judge's call to 'm' at 127\.0\.0\.1 failed"):
        polite("Hi")
    server.will_say(PASS)
    assert polite("Hi").score == 1
    assert len(server.requests) == 3 + 2


def test_a_200_that_blames_the_request_is_not_tried_again(server):
    server.will_send({"error": {"code": 402, "message": "No credit for my-own-key"}})
    with pytest.raises(chat.ServerError, match=r"No credit for \[redacted\]"):
        judge("Polite?", model="m", base_url=server.url, api_key="my-own-key")("Hi")
    assert len(server.requests) == 1


@pytest.mark.filterwarnings("error")
def test_content_may_come_in_parts_with_the_reasoning_apart(server):
    draft = {"type": "thinking", "thinking": [{"type": "text", "text": '{"verdict": "fail"}'}]}
    server.will_say([draft, *({"type": "text", "text": part} for part in (PASS[:9], PASS[9:]))])
    assert judge("Polite?", model="m", base_url=server.url)("Hi").score == 1
