"""The value of a credential in the environment reaches no database, cache or export."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldeco import evaluate, trial_number
from evaldeco.records import credentials
from evaldeco.records.credentials import Credentials
from tests.evals import write_eval

KEY, PASSWORD = "k3y/of+the=vendor-0123456789", "hunter2hunter2"
ENV = {"VENDOR_API_KEY": f"{KEY}\n", "DATABASE_URL": f"postgres://app:{PASSWORD}@db/app"}

LEAKY = """
import base64, dataclasses, urllib.parse
KEY = os.environ["VENDOR_API_KEY"]

@dataclasses.dataclass
class Reply:
    api_key: str
    raw: bytes

@cached(pure=True)
def ask(n):
    mark("calls", n)
    log(headers={"x-key": KEY.strip(), KEY: os.environ["DATABASE_URL"]})
    return Reply(KEY, b"key=" + KEY.encode())

def task(n, key):
    reply = ask(n)
    if n == 2:
        raise ValueError(f"Illegal header value {reply.api_key.encode()!r}")
    return [reply, f"Sorry: {reply.api_key}", urllib.parse.quote(KEY, safe="")]

def sees_it(output):
    time.sleep(0.15)  # So that the output is also stored on its own, before its scores.
    return Score(output[0].api_key == KEY, {"reason": output[1]})

rows = [{"id": f"{n} {KEY}", "input": n, "expected": KEY, "token": KEY} for n in range(3)]
scorers = scorer(sees_it, description=KEY)
eval_case(task, data=rows, scorers=scorers, params={"key": [KEY]}, tags=[KEY])
"""


@pytest.fixture(autouse=True)
def no_earlier_credentials(monkeypatch):
    monkeypatch.setattr(credentials, "_seen", {})


def test_no_path_takes_a_credential_to_the_disk_or_to_an_export(project):
    write_eval(project, LEAKY)
    printed = [project.cli("run", "--json", env=ENV, exit=1).stdout for _ in range(2)]
    assert len(project.lines("calls")) == 3
    rows = project.results()
    assert [row["scores"]["sees_it"]["score"] for row in rows] == [1, 1, 0]
    assert rows[0]["output"][1] == "Sorry: [redacted $VENDOR_API_KEY]\n"

    printed.append(project.cli("show", "latest", "--full").stdout)
    stored = [path.read_bytes() for path in project.db.parent.rglob("*") if path.is_file()]
    everything = b"".join([*stored, *map(str.encode, printed)])
    in_base64 = base64.b64encode(b"key=" + KEY.encode())[8:-4]
    for secret in (b"vendor-0123456789", PASSWORD.encode(), in_base64):
        assert secret not in everything

    rescored = project.json("rescore", "--json", env=ENV, exit=1)
    assert "a credential in it was not stored" in json.dumps(rescored)


def test_a_cached_value_comes_back_only_with_the_same_credential(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", KEY)
    sealed = Credentials().seal(data := f"<{KEY}>".encode())
    assert KEY.encode() not in sealed and Credentials().unseal(sealed) == data
    monkeypatch.setattr(credentials, "_seen", {})
    monkeypatch.setenv("VENDOR_API_KEY", KEY.upper())
    assert Credentials().unseal(sealed) is None


def test_a_key_that_the_task_sets_is_kept_out_of_an_unsaved_summary(monkeypatch):
    def task(text):
        monkeypatch.setenv("LATE_TOKEN", KEY)
        return f"Sorry: {KEY}"

    summary = evaluate(
        "t", task=task, data=[("q", "")], scorers={"k": lambda output: KEY in output}
    )
    assert summary.score == 1 and summary.records()[0]["output"] == "Sorry: [redacted $LATE_TOKEN]"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("PGPASSWORD", "s3cretpw", "s3cretpw"),
        ("AWS_SECRET_ACCESS_KEY", f" {KEY}\r\n", KEY),
        ("OPENAI_CUSTOM_HEADERS", "X-Team: support\nX-Auth: 4f9a77c1d2", "4f9a77c1d2"),
        ("API_KEYS", "first0123456,second0123456", "second0123456"),
        ("PRIVATE_KEY", "-----BEGIN KEY-----\nMIIEvQ0123\nBADANBg456\n", "BADANBg456"),
        ("POSTGRES_PASSWORD", "postgres", None),
        ("OPENAI_API_KEY", "not-needed", None),
        ("MAX_TOKENS", "100000000", None),
        ("STOP_TOKEN", "<|endoftext|>", None),
        ("TOKENIZER", "bert-base-uncased-v2", None),
        ("AUTH_URL", "https://login.example.test/v2", None),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__, None),
    ],
)
def test_what_counts_as_a_credential(monkeypatch, name, value, secret):
    monkeypatch.setenv(name, value)
    text = f"it is {secret or value}."
    assert Credentials().out_of_text(text) == (f"it is [redacted ${name}]." if secret else text)


@given(st.text(), st.text(), st.text('n"\\é0', min_size=16, max_size=20))
def test_json_stays_valid_whatever_the_credential_and_its_neighbours(before, after, secret):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANY_SECRET", secret)
        patch.setattr(credentials, "_seen", {})
        text = json.dumps({"n": 10**20, "text": before + secret + after}, ensure_ascii=False)
        clean = json.loads(Credentials().out_of_json(text))
    assert clean["n"] == 10**20 and secret not in clean["text"]


def test_a_key_is_kept_out_of_a_summarys_rechecks(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", KEY)
    options = {"data": [("a", "a")], "scorers": {"same": lambda output: output == "a"}}
    after = evaluate(
        "t", task=lambda text: KEY, against=evaluate("t", task=str, **options), **options
    )
    assert after.results[0].rechecks and KEY not in repr(after.results)


def test_a_row_whose_id_holds_a_credential_is_paired_and_rechecked(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", KEY)
    rows = [{"id": f"login-{KEY}", "input": "a"}]
    options = {"data": rows, "scorers": {"same": lambda output: output == "a"}}
    before = evaluate("t", task=str, **options)
    flaky = evaluate("t", task=lambda text: text * trial_number(), against=before, **options)
    assert not flaky.diff.has_regression
    assert flaky.diff.evals[0].worst[0].standing == "flaky"
