"""The default gate, through the real command line."""

import json
import shutil

import pytest

from tests.evals import write_eval

# A row's script gives the outcome of each of its trials, and its last outcome repeats.
APP = """
import json

def task(n):
    mark("calls", n)
    script = json.loads(flag("SCRIPTS") or "{}").get(str(n), [1])
    outcome = script[min(trial_number(), len(script) - 1)]
    if outcome == "503":
        raise OSError("503")
    return outcome

eval_case(
    task,
    data=numbers(int(flag("ROWS") or 40)),
    scorers={"right": lambda output: output},
    max_errors=float(flag("MAX_ERRORS") or 0),
)
"""
FLAKY = {n: [1, 0, 1, 1, 0] for n in range(30, 36)}


@pytest.fixture
def app(project):
    write_eval(project, APP)

    def run(*args, scripts=(), exit=0, json_output=False, **env):
        (project.root / "calls").unlink(missing_ok=True)
        env = {key.upper(): str(value) for key, value in env.items()}
        env["SCRIPTS"] = json.dumps(dict(scripts))
        if json_output:
            return project.json("run", "--json", *args, env=env, exit=exit)
        return project.cli("run", *args, env=env, exit=exit).stdout

    return run


def standings(diff):
    return {int(row["id"]): row["standing"] for row in diff["evals"][0]["worst"]}


def test_a_broken_row_is_confirmed_and_a_flaky_one_set_apart_everywhere(project, app):
    app("--trials", 5, "--note", "v", scripts=FLAKY)
    project.cli("export", "--format", "baseline", "-o", "base.json")
    report = app("--against", "v", scripts={**FLAKY, 3: [0], 4: [0, 1], 30: [0]}, exit=1)
    assert "Broke task row 3: right passed 5 of 5, now 0 of 11" in report
    assert "Regression: 1 row confirmed broken." in report and "Flaky: 2 rows" in report
    assert set(project.lines("calls")[40:]) == {"3", "4"}

    shown = project.cli("show", "--full").stdout
    [ran] = json.loads(shown)["evals"]
    assert (ran["score"], ran["trials"]) == (37 / 40, 1)
    assert [len(row.get("rechecks", ())) for row in ran["results"][2:4]] == [0, 10]
    project.write("shown.json", shown)
    for sides in (["v"], ["base.json"], ["base.json", "shown.json"]):
        diff = project.json("diff", *sides, exit=1)
        assert standings(diff) == {3: "confirmed", 4: "flaky", 30: "flaky"}
        assert diff["evals"][0]["worst"][0]["evidence"]["to"] == [0] * 11
        assert diff["rechecks"]["trials"] == len(project.lines("calls")) - 40
    table = project.cli("diff", "v", "--format", "table", exit=1).stdout
    assert table.startswith("Regression: 1 row confirmed broken.\n\nBroke task row 3")
    assert "within noise" not in table


def test_bad_luck_passes_where_it_is_rechecked_and_says_so_where_it_is_not(project, app):
    app("--trials", 5, "--note", "v", scripts=FLAKY)
    unlucky = {**FLAKY, 4: [0, 1], **{n: [0, 1] for n in range(30, 33)}}
    assert "No regression" in app("--against", "v", scripts=unlucky)
    project.cli("diff", "v")
    project.cli("diff", "v", "--gate", "threshold", exit=1)
    app("--against", "v", "--gate", "noise", scripts=unlucky)
    assert project.json("diff", "v")["gate"] == "noise"
    app(scripts=unlucky)
    table = project.cli("diff", "v", "--format", "table", exit=1).stdout
    assert "a fall that was not rechecked" in table and "`evaldeco run --against v`" in table
    assert "within noise" not in table


def test_a_steady_app_needs_no_firm_baseline(project, app):
    app("--note", "v")
    app("--against", "v")
    assert len(project.lines("calls")) == 40
    assert "passed 1 of 1, now 0 of 11" in app("--against", "v", scripts={7: [0]}, exit=1)


def test_a_noisy_app_with_a_one_trial_baseline_leaves_rows_in_doubt(app):
    app("--note", "v")
    report = app("--against", "v", scripts={1: [0], 2: [0, 1]})
    assert "In doubt: 1 row\n  task row 1: right passed 1 of 1, now 0 of 3" in report
    assert "`evaldeco run --trials 5 --note v`" in report


def test_a_fixed_row_outweighs_a_broken_one_only_once_it_is_confirmed(app):
    app("--trials", 5, "--note", "v", scripts={9: [0]})
    assert "outweigh 1 row confirmed broken" in app("--against", "v", scripts={1: [0]})
    app("--against", "v", scripts={1: [0], 9: [1, 0]}, exit=1)


def test_a_cap_that_runs_out_gives_no_verdict(project, app):
    app("--note", "v")
    assert "at most 100 more" in app("--against", "v", "--dry-run")
    report = app("--against", "v", "--max-rechecks", 4, scripts={7: [0]}, exit=2)
    assert "--max-rechecks" in report and len(project.lines("calls")) == 44
    project.cli("diff", "v", exit=2)


def test_an_outage_during_the_rechecks_confirms_nothing(app):
    app("--trials", 5, "--note", "v")
    assert "No verdict" in app("--against", "v", scripts={7: [0, "503"]}, exit=2)


def test_max_errors_lets_a_rare_error_through_and_hides_no_broken_row(app):
    app("--note", "v", rows=300)
    once = {5: ["503", 1]}
    app("--against", "v", scripts=once, rows=300, exit=1)
    allowed = {"rows": 300, "max_errors": 0.005, "json_output": True}
    assert app("--against", "v", scripts=once, **allowed)["score"] == 299 / 300
    assert not app(scripts={**once, 6: ["503"]}, exit=1, **allowed)["ok"]
    run = app("--against", "v", scripts={**once, 6: [0]}, exit=1, **allowed)
    assert run["ok"] and standings(run["diff"]) == {6: "confirmed", 5: "flaky"}


def test_a_continuous_score_is_confirmed_among_jitter(app):
    jitter = {n: [0.9, 0.94, 0.92, 0.91, 0.93] for n in range(15, 40)}
    jitter |= {n: [0.1, 0.9, 0.5, 0.3, 0.7] for n in range(15)}
    app("--trials", 5, "--note", "v", scripts=jitter)
    now = {
        **{n: [0.9 + n / 1000, 0.92] for n in range(15, 40)},
        20: [0.3, 0.31, 0.29],
        39: [0.6, 0.92],
    }
    now |= {n: [0.5] for n in range(15)}
    run = app("--against", "v", scripts=now, exit=1, json_output=True)
    assert [n for n, each in standings(run["diff"]).items() if each == "confirmed"] == [20]


def test_a_fall_that_is_certain_costs_no_recheck(project, app):
    app("--note", "v")
    app("--against", "v", scripts={n: [0] for n in range(20)}, exit=1)
    assert len(project.lines("calls")) == 40
    app("--against", "v", "--stop-early", scripts={n: [0] for n in range(40)}, exit=1)
    assert len(project.lines("calls")) <= 40
    assert project.json("diff", "v", exit=1)["rechecks"]["trials"] == 0
    assert "1 row confirmed" in app("--against", "v", "--stop-early", scripts={1: [0]}, exit=1)


def test_rechecks_run_on_workers_and_against_a_file(project, app):
    app("--note", "v")
    project.cli("export", "--format", "baseline", "-o", "base.json")
    shutil.rmtree(project.db.parent)
    report = app("--against", "base.json", "--workers", 2, scripts={7: [0]}, exit=1)
    assert "passed 1 of 1, now 0 of 11" in report


def test_a_recheck_is_never_answered_from_the_cache(project):
    write_eval(
        project,
        """
        @cached(pure=True)
        def model(n, version):
            mark("calls", n)
            return n if version == "old" or n else -1

        eval_case(lambda n: model(n, flag("V")), name="t", data=numbers(3), scorers=exact_match)
        """,
    )
    project.cli("run", "--note", "v", env={"V": "old"})
    for _ in range(2):
        project.cli("run", "--against", "v", env={"V": "new"}, exit=1)
    assert len(project.lines("calls")) == 3 + (3 + 10) + 10


def test_a_small_eval_that_lost_its_whole_score_in_a_noisy_app_does_not_pass(project, app):
    small = (
        'eval_case(lambda n: flag("X") or n, name="small", data=numbers(3), scorers=exact_match)'
    )
    write_eval(project, small, "small.eval.py")
    app("--note", "v")
    assert "too few rows" in app("--against", "v", scripts={2: [0, 1]}, x="x", exit=2)


def test_a_resumed_run_is_gated_as_the_run_that_it_resumes_was(project, app):
    broken = {"scripts": {3: [0]}}
    app("--note", "v")
    app("--against", "v", "--max-rechecks", 0, "--note", "v", **broken, exit=2)
    app("--resume", "latest", **broken, exit=2)  # The cap holds, and the note's move is ignored.
    assert "confirmed" in app("--resume", "latest", "--max-rechecks", 50, **broken, exit=1)
    assert set(project.lines("calls")) == {"3"}

    project.cli("export", "prev-version", "--format", "baseline", "-o", "base.json")
    app("--against", "base.json", "--gate", "noise", scripts={4: [0], 5: [0]})
    assert "noise gate" in app("--resume", "latest", scripts={4: [0], 5: [0]})
    (project.root / "base.json").unlink()
    assert "base.json, which is gone" in project.cli("run", "--resume", "latest", exit=2).stderr


def test_a_dry_run_of_a_resume_counts_only_the_calls_that_are_missing(app):
    app("--note", "v")
    app("--against", "v", "--trials", 2, scripts={3: [1, "503"]}, exit=1)
    plan = app("--resume", "latest", "--dry-run", scripts={3: [1, "503"]}, json_output=True)
    assert (plan["calls"], plan["evals"][0]["rows"], plan["max_rechecks"]) == (1, 40, 100)
