"""Each trial has its own fixtures, and they are torn down however it ends."""

import asyncio
import itertools
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext

import pytest

from evaldeco import EvaldecoError, evaluate
from evaldeco.execute import retrying
from evaldeco.scorers import exact_match
from tests.evals import wait_until, write_eval

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def run(task, fixtures, scorers=exact_match, rows=1, **options):
    data = [{"input": n, "expected": n, "topic": "t"} for n in range(rows)]
    return evaluate("t", task=task, data=data, scorers=scorers, fixtures=fixtures, **options)


def test_sixteen_trials_at_once_each_see_only_their_own_database(tmp_path):
    together = threading.Barrier(16)

    def fresh_db():
        folder = tempfile.TemporaryDirectory(dir=tmp_path)
        with folder, closing(sqlite3.connect(f"{folder.name}/db")) as db:
            db.execute("CREATE TABLE seen (n)")
            yield db

    def task(db, n):
        db.execute("INSERT INTO seen VALUES (?)", [n])
        together.wait(30)
        return n

    async def elsewhere(output):  # The connection is tied to its thread, so the trial must return.
        return await asyncio.sleep(0.001 * (output % 5), True)

    def alone(db, input) -> None:
        assert db.execute("SELECT n FROM seen").fetchall() == [(input,)]

    summary = run(task, {"db": fresh_db}, [elsewhere, alone], rows=48, concurrency=16)
    assert (summary.ok, summary.score, list(tmp_path.iterdir())) == (True, 1, [])


def test_the_order_of_a_trial_and_what_its_latency_counts():
    events = []

    @contextmanager
    def outer(input, metadata):
        time.sleep(0.3)
        events.append(("outer", input, metadata))
        yield "o"
        events.append("outer closed")

    async def inner():
        entered_in = asyncio.current_task()
        async with asyncio.timeout(30):
            yield "i"
        events.append(("inner closed", asyncio.current_task() is entered_in))

    async def task(n, *, a, b):
        events.append(("task", a, b))
        return n

    def check(b):
        events.append(("check", b))
        return 1

    rows = [{"input": 0, "topic": "t", "scorers": [check]}]
    fixtures = {"a": outer, "b": inner, "unasked": lambda: nullcontext()}
    [row] = evaluate("t", task=task, data=rows, fixtures=fixtures).results
    assert row.status == "ok" and row.duration_ms < 300
    assert events == [
        ("outer", 0, {"topic": "t"}),
        ("task", "o", "i"),
        ("check", "i"),
        ("inner closed", True),
        "outer closed",
    ]


def test_each_attempt_gets_a_fresh_fixture(monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_DELAY", 0.001)
    numbers, closed = itertools.count(), []

    def numbered():
        yield (number := next(numbers))
        closed.append(number)

    summary = run(lambda n, db: n if db == 2 else 1 / 0, {"db": numbered}, retries=2)
    assert (summary.score, closed) == (1, [0, 1, 2])


def fails_to_open():
    raise OSError("full")
    yield


def fails_to_close():
    yield
    raise OSError("busy")


def opens_late():
    time.sleep(0.5)
    yield


def as_async(fixture):
    @asynccontextmanager
    async def made():
        with contextmanager(fixture)() as value:
            yield value

    return made


async def never_opens():
    await asyncio.sleep(600)
    yield


@pytest.mark.parametrize(
    ("fixture", "error"),
    [
        (fails_to_open, "OSError: setting up fixture 'db': full"),
        (as_async(fails_to_open), "OSError: setting up fixture 'db': full"),
        (fails_to_close, "OSError: tearing down fixture 'db': busy"),
        (as_async(fails_to_close), "OSError: tearing down fixture 'db': busy"),
        (opens_late, "TimeoutError: setting up fixture 'db': no result after 0.3 s"),
        (never_opens, "TimeoutError: setting up fixture 'db': no result after 0.3 s"),
        (list, "TypeError: setting up fixture 'db': it returned a list"),
    ],
)
def test_a_fixtures_error_is_the_trials_and_the_others_still_close(fixture, error, tmp_path):
    fixtures = {"folder": lambda: tempfile.TemporaryDirectory(dir=tmp_path), "db": fixture}
    summary = run(lambda n: n, fixtures, timeout=0.3 if "Timeout" in error else 30)
    assert summary.results[0].error.startswith(error) and "Then" not in summary.results[0].error
    assert (summary.score, list(tmp_path.iterdir())) == (0, [])


def test_a_fixture_that_opens_after_its_timeout_is_closed():
    closed = []

    def slow():
        yield from opens_late()
        closed.append(True)

    assert run(lambda n: n, {"db": slow}, timeout=0.1).errors == 1 and closed


def test_every_trial_ends_and_closes_whatever_mix_of_calls_hangs():
    opened, closed, over = [], [], threading.Event()

    def sync_fixture(input):
        opened.append(input)
        yield
        closed.append(input)

    async def async_fixture(input):
        for _ in sync_fixture(input):
            yield

    def task(n):
        return over.wait(600) if n % 10 == 1 else n

    async def async_scorer(input):
        return await asyncio.sleep(600 if input % 10 == 2 else 0, 1)

    def sync_scorer(input):
        return over.wait(600) if input % 10 == 3 else 1

    fixtures = {"a": sync_fixture, "b": async_fixture}
    summary = run(task, fixtures, [async_scorer, sync_scorer], 20, concurrency=2, timeout=0.4)
    over.set()
    erred = [row.input for row in summary.results if row.error]
    assert erred == [1, 2, 3, 11, 12, 13] and "over.wait" in summary.results[1].traceback
    assert sorted(opened) == sorted(closed) == sorted([*range(20)] * 2)


async def returns():
    return 1


@pytest.mark.parametrize(
    ("fixtures", "message"),
    [
        ({"output": nullcontext}, "already an argument"),
        ({"db": lambda expected: 1}, "A fixture can take: input, metadata"),
        ({"db": nullcontext()}, "uncalled functions"),
        ({"db": contextmanager(opens_late)()}, "each trial needs its own"),
        ({"db": returns}, "must yield"),
        ({"dbs": nullcontext}, "asks for 'db'. Did you mean 'dbs'"),
    ],
)
def test_a_mistake_is_one_early_message(fixtures, message):
    with pytest.raises(EvaldecoError, match=message):
        run(abs, fixtures, {"s": lambda db: 1})


DATABASES = """
import sqlite3

def fresh_db(input):
    db = sqlite3.connect(f"{input}.db", check_same_thread=False)
    db.execute("CREATE TABLE seen (n)")
    yield db
    time.sleep(float(flag("SLOW") or 0))
    db.close()
    os.remove(f"{input}.db")

async def session(input):
    open(f"{input}.session", "w").close()
    yield
    await asyncio.sleep(0.01)
    os.remove(f"{input}.session")

def stored(db, input):
    return db.execute("SELECT n FROM seen").fetchall() == [(input,)]

@eval_case(
    data=numbers(16),
    scorers=[stored, exact_match],
    fixtures={"db": fresh_db, "session": session},
    concurrency=16,
)
def task(n, db):
    db.execute("INSERT INTO seen VALUES (?)", [n])
    mark("calls", n)
    if flag("HANG") == "all" or (flag("HANG") and n % 2):
        time.sleep(600)
    return 1 / 0 if flag("HANG") else n
"""


def left_behind(project):
    return [*project.root.glob("*.db"), *project.root.glob("*.session")]


def test_nothing_is_left_after_errors_and_timed_out_sync_tasks(project):
    write_eval(project, DATABASES)
    project.cli("run", "--timeout", "2", env={"HANG": "some"}, exit=1)
    errors = {row["error"].partition(":")[0] for row in project.results()}
    assert errors == {"TimeoutError", "ZeroDivisionError"} and left_behind(project) == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("options", [[], ["--workers", "1"]], ids=["local", "dask"])
def test_nothing_is_left_after_ctrl_c_however_slowly_it_closes(project, options):
    write_eval(project, DATABASES)
    process = project.start("run", *options, env={"HANG": "all", "SLOW": "1.5"})
    wait_until(lambda: len(project.lines("calls")) == 16)
    assert len(left_behind(project)) == 32
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and left_behind(project) == []


def test_a_score_that_needed_a_fixture_is_kept_or_earned_again(project):
    write_eval(project, DATABASES)
    project.cli("run", "--note", "v1")
    assert project.json("rescore", "v1", "--json")["score"] == 1

    write_eval(project, DATABASES.replace("== [(input,)]", "== []"))
    project.cli("rescore", "v1", exit=1)
    assert "needs a fixture" in project.results()[0]["error"]
    assert len(project.lines("calls")) == 16
    assert project.json("run", "--resume", "v1", "--json")["score"] == 0.5
    assert len(project.lines("calls")) == 32
