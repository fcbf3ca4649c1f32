from tests.model_server import ModelServer

APP = """
import urllib3
from evaldeco import eval_case
from evaldeco.scorers import tool_calls

@eval_case(data=[(f"row-{n}", ["refund"]) for n in range(4)], scorers=[tool_calls])
def agent(text):
    body = {"model": "gpt-4o", "messages": [{"content": text}], "tools": [{"name": "refund"}]}
    return urllib3.request("POST", "SERVER/v1/chat/completions", json=body).json()["id"]
"""


def test_workers_capture_calls_and_share_the_replay_cache_with_local_runs(project, cluster):
    def spend(*flags):
        [run] = project.json("run", "--json", *flags)["evals"]
        assert (run["score"], list(run["models"])) == (1, ["gpt-4o"])
        return run["usage"]["task"]

    with ModelServer() as server:
        project.write("app.eval.py", APP.replace("SERVER", server.url))
        first = spend("--cache", "--dask", cluster.address)
        assert first["input_tokens"] == sum(answer.input_tokens for answer in server.log)
        replayed = first | {"replayed_calls": 4, "replayed_cost": first["cost"]}
        assert spend("--cache") == spend("--cache", "--dask", cluster.address) == replayed
        assert len(server.log) == 4
        project.write("evaldeco.config.json", '{"capture": false}')
        [run] = project.json("run", "--json", "--dask", cluster.address, exit=1)["evals"]
        assert (run["usage"]["task"], run["errors"]) == (None, 4)
