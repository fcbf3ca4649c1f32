"""Whatever the history of runs, one pair gets one verdict everywhere, and a pass is earned."""

import json
import re
from typing import NamedTuple

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from evaldeco.config import Project as Config
from evaldeco.store.history import open_history
from evaldeco.ui.app import create_app
from evaldeco.ui.settings import Settings
from tests.conftest import Project
from tests.ui.forked_cli import cli

ROWS, LIMIT = 20, 8
VERDICTS = {0: "No regression", 1: "Regression", 2: "No verdict"}

APP = f"""
    import collections, json, pathlib
    from evaldeco import assume, eval_case

    def right(output):
        assume(output is not None)
        return output

    def define(name, state):
        calls = collections.Counter()

        def task(input):
            n = input % {ROWS}
            calls[n] += 1
            if state == "crashing" and n:
                raise ValueError("down")
            if state == "skipping" and n:
                return None
            wrong = {{"worse": n % 2, "one broke": n == 3, "flaky": n == 3 and calls[n] == 1}}
            return not wrong.get(state)

        inputs = {{"shrunk": [0], "edited": [0, *range({ROWS} + 1, 2 * {ROWS})]}}
        data = [{{"input": n}} for n in inputs.get(state, range({ROWS}))]
        eval_case(task, name=name, data=data, scorers=[right])

    for name, state in json.loads(pathlib.Path("states.json").read_text()).items():
        if state != "gone":
            define(name, state)
"""
SOUND = ["good", "worse", "one broke", "flaky"]
UNSOUND = ["crashing", "skipping", "shrunk", "edited"]


class Step(NamedTuple):
    """The state of two evals, and how they were run."""

    first: str = "good"
    second: str = "good"
    only_first: bool = False
    limit: bool = False
    load_error: bool = False
    is_version: bool = False

    def measured(self, name, as_baseline):
        """Return the inputs that the eval scored. A crash scores 0, but is no baseline."""
        state = getattr(self, name)
        if state == "gone" or (self.only_first and name == "second"):
            return set()
        if state in ("skipping", "shrunk") or (state == "crashing" and as_baseline):
            return {0}
        inputs = [0, *range(ROWS + 1, 2 * ROWS)] if state == "edited" else range(ROWS)
        return set(inputs[: LIMIT if self.limit else None])


SELDOM = st.sampled_from([False, False, False, True])
STEPS = st.builds(
    Step,
    st.sampled_from(SOUND * 2 + UNSOUND),
    st.sampled_from([*SOUND * 2, *UNSOUND, "gone"]),
    *[SELDOM] * 4,
)


def run(project, step, *more):
    project.write("states.json", json.dumps({"first": step.first, "second": step.second}))
    project.write("other.eval.py", "def (" if step.load_error else "")
    flags = {"first": step.only_first, f"--limit={LIMIT}": step.limit, "--note=v": step.is_version}
    code, said = cli(project, "run", *(flag for flag in flags if flags[flag]), *more)
    with open_history(project.db) as history:
        return history.latest().run_id, code, said


def shown(html):
    """Return the verdict on a page, and the name of its baseline."""
    card = html.partition('id="verdict"')[2].partition("<dl")[0]
    names = re.findall(r'class="run-name"[^>]*>(?:<span class="id">)?([^<]+)', card)
    return re.search("<h2>(.*)</h2>", card)[1], next(iter(names[1:]), None)


@settings(max_examples=8, phases=[Phase.explicit, Phase.generate])  # Shrinking takes minutes.
@given(
    earlier=st.lists(STEPS, min_size=1, max_size=3),
    last=STEPS,
    against=st.sampled_from([None, "run", "file"]),
    gate=st.sampled_from([None, None, "threshold", "noise"]),
)
@example([Step(), Step(only_first=True)], Step(second="worse"), None, None)
@example([Step(is_version=True)], Step("flaky"), "file", None)
@example([Step()], Step("skipping"), "run", "noise")
@example([Step()], Step(second="shrunk", limit=True), None, None)
def test_one_pair_has_one_verdict(tmp_path_factory, earlier, last, against, gate):
    project = Project(tmp_path_factory.mktemp("history"))
    project.write("app.eval.py", APP)
    project.write("evaldeco.config.json", json.dumps({"gate": gate} if gate else {}))
    steps = {run(project, step)[0]: step for step in earlier}
    named = next(iter(steps))
    if not against or cli(project, "export", named, "--format=baseline", "-o", "b.json")[0]:
        named = None  # An unfit run is refused as a baseline.
    elif against == "file":
        named, steps["b.json"] = "b.json", earlier[0]
    latest, code, said = run(project, last, *(["--against", named] if named else []))

    config = Config(project.root, project.db, (), gate or "auto", {})
    browser = create_app(Settings(config)).test_client()
    pages = [browser.get(path).text for path in ("/", "/runs/latest", "/compare")]
    [(verdict, label)] = set(map(shown, [*pages, cli(project, "export", "--format=html")[1]]))
    assert re.findall(r" vs (\S+)", said) == ([label] if label else [])
    if label is None:
        assert (verdict, named) == ("No baseline", None)
        return

    baseline = named or re.search(r'permalink" href="/compare\?from=(\w+)', pages[0])[1]
    diff_code, diff = cli(project, "diff", baseline, latest, "--format=markdown")
    assert verdict == VERDICTS[diff_code] and verdict in diff
    if verdict == "Regression":  # Some scorer must own up to it, and not say "within noise".
        assert re.search(">(Regressed|Fell, not rechecked)<", pages[2])
    if named:
        assert re.search(f"^{verdict}", said, re.M)
        assert code == diff_code or (code == 1 and "Failed: run" in said)

    if verdict == "No regression":
        before = steps[baseline]
        for name in ["first"] if last.only_first else ["first", "second"]:
            asked = before._replace(limit=before.limit or last.limit)
            rows = asked.measured(name, as_baseline=False)
            both = asked.measured(name, as_baseline=True) & last.measured(name, as_baseline=False)
            assert 2 * len(both) >= len(rows)
