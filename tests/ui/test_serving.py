import shutil
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.ui.conftest import serve


def ask(url, path="/", body=None, **headers):
    connection = HTTPConnection("127.0.0.1", urlsplit(url).port)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


@pytest.mark.parametrize("path", ["/", "/runs/latest", "/nowhere", "/static/live.js"])
def test_every_answer_carries_the_content_security_policy(shop, path):
    policy = ask(shop.url, path).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';") and "unsafe" not in policy


@pytest.mark.parametrize(
    "host, status",
    [("localhost:1", 200), ("[::1]:1", 200), ("site.example", 403), ("localhost.example:1", 403)],
)
def test_only_local_names_are_served(shop, host, status):
    response = ask(shop.url, Host=host)
    assert response.status == status
    assert ("shop" in response.text) == (status == 200)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Sec_Fetch_Site": "cross-site"},
    ],
)
def test_another_origin_changes_nothing(shop, headers):
    assert ask(shop.url, "/runs/v1/note", "note=changed", **headers).status == 403
    assert ask(shop.url, "/watch/rerun", "", **headers).status == 403
    assert ask(shop.url, "/runs/v1").status == 200


def test_beyond_loopback_the_printed_token_is_needed(project):
    url = serve(project, "ui", "--host", "0.0.0.0")
    for path in ["/", "/static/live.js", "/?token=wrong", "/?token=%C3%A9"]:
        assert ask(url, path).status == 403
    welcome = ask(url, f"/compare?tab=fixed&{urlsplit(url).query}")
    assert welcome.headers["Location"] == "/compare?tab=fixed"
    cookie, _, flags = welcome.headers["Set-Cookie"].partition(";")
    assert "HttpOnly" in flags
    assert ask(url, Cookie=cookie, Host="workstation:3939").status == 200


@pytest.mark.parametrize("command", ["ui", "dev"])
def test_a_busy_port_is_explained_before_anything_runs(shop, project, command):
    project.write("a.eval.py", "open('ran', 'w')")
    port = urlsplit(shop.url).port
    assert f"Port {port} is in use" in project.cli(command, "--port", port, exit=2).stderr
    assert not (project.root / "ran").exists()


def test_dev_refuses_an_option_that_run_lacks(project):
    assert "--limit" in project.cli("dev", "--limt", 3, "--port", 0, exit=2).stderr


def test_ui_runs_none_of_the_projects_code(project):
    project.write("a.eval.py", "open('ran', 'w')")
    project.write("evaldeco.config.py", "open('ran', 'w')\nconfig = define_config(db_path='x.db')")
    assert "x.db" in ask(serve(project, "ui")).text
    assert not (project.root / "ran").exists()


def test_a_note_with_a_slash_is_a_ref_in_an_address(shop, project):
    shutil.copytree(shop.db.parent, project.db.parent)
    project.cli("note", "latest", "feature/short-prompt")
    url, path = serve(project, "ui"), "/runs/feature/short-prompt"
    assert "<h1>feature/short-prompt" in ask(url, path).text
    assert "Row q1" in ask(url, f"{path}/rows/1").text
    assert '"id": "q1"' in ask(url, f"{path}/rows/1.json").text


@pytest.mark.parametrize(
    "path, status, text",
    [
        ("/runs/v2", 404, "Unknown ref"),
        ("/compare?from=shop.eval.py", 404, "needs a run in the database"),
        ("/compare?from_eval=total", 400, "Did you mean"),
        ("/eval?name=nothing", 400, "No stored run has an eval"),
        ("/runs/latest/rows/999", 400, "has no row 1,000"),
        (f"/runs/latest/rows/{10**30}", 404, "not found"),
        (f"/runs/latest?q={'x' * 501}", 400, "up to 500 characters"),
        ("/runs/latest?page=999&sort=x&tab=x&bin=-1&by=x", 200, "51–60 of 60 rows"),
        ("/runs/latest/rows/1.json", 200, '"output": "The total is unknown euros"'),
    ],
)
def test_an_odd_address_gets_a_plain_answer(shop, path, status, text):
    response = ask(shop.url, path)
    assert (response.status, text in response.text) == (status, True)
