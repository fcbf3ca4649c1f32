import shutil
from dataclasses import replace

import pytest

from evaldeco import cached, evaluate
from evaldeco.dsl.trace import ToolCall
from tests.model_server import TOOL_RESULT, ModelServer
from tests.sdks.apps import APPS

ROWS = [f"row-{number}" for number in range(32)]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALDECO_DB", str(tmp_path / "runs.db"))
    with ModelServer() as server:
        yield server


def run(task):
    """Return each row's output and trace."""
    seen = {}

    def keep(input, output, trace):
        seen[input] = output, trace
        return True

    data = [{"input": row} for row in ROWS]
    summary = evaluate("app", data=data, task=task, scorers=[keep], concurrency=16, timeout=60)
    assert [row.traceback for row in summary.results if row.error][:1] == []
    return seen


def comparable(seen):
    return {
        row: (output, [replace(call, duration_ms=None, replayed=False) for call in trace.usage])
        for row, (output, trace) in seen.items()
    }


@pytest.mark.parametrize("app", APPS, ids=lambda app: app.__name__)
def test_each_trial_s_calls_equal_the_server_s_log_and_are_replayed(server, app):
    for form, task in app(server.url).items():
        server.log.clear()
        shutil.rmtree("runs.db-cache", ignore_errors=True)
        seen = run(cached(task))
        for row in ROWS:
            output, trace = seen[row]
            logged = [answer for answer in server.log if answer.row == row]
            assert [(c.model, c.input_tokens, c.output_tokens) for c in trace.usage] == [
                (answer.model, answer.input_tokens, answer.output_tokens) for answer in logged
            ], form
            assert trace.tool_calls == [ToolCall("refund", {"order": row})], form
            assert all(call.cost for call in trace.usage), form
            *_, asked, called, result = trace.usage[-1].messages
            assert (asked.text, list(called.tool_calls)) == (row, trace.tool_calls), form
            assert (result.tool, TOOL_RESULT in result.text) == ("refund", True), form
            assert trace.usage[-1].reply.text == output == logged[-1].text, form
        server.log.clear()
        assert (comparable(run(cached(task))), server.log) == (comparable(seen), []), form
