"""A run passes only if what its baseline measured was measured again, and held."""

import shutil

import pytest

from tests.evals import write_eval

GATES = ("auto", "threshold", "noise")
STEADY = 'eval_case(abs, name="steady", data=numbers(20), scorers=exact_match)\n'


def small_evals(evals, rows):
    return f"""
for number in range({evals}):
    eval_case(
        lambda n: -1 if NEW else n, name=f"e{{number}}", data=numbers({rows}),
        scorers=dict.fromkeys("abc", exact_match),
    )
"""


# Each has the eval, with NEW true after the change, and what the verdict says.
UNEARNED = {
    "inputs hold a timestamp": (
        """
rows = [("same", "ok")] + [(f"{n} {time.time_ns()}", "ok") for n in range(99)]
def t(text): return "ok" if text == "same" or not NEW else ""
eval_case(t, data=rows, scorers=exact_match)
""",
        "99 of the baseline's 100 rows",
    ),
    "params change": (
        """
def t(n, model): return n if model == "big" else -1
eval_case(t, data=numbers(20), scorers=exact_match, params={"model": ["small" if NEW else "big"]})
""",
        "eval t[model=big] is gone",
    ),
    "eval is renamed": (
        'eval_case(lambda n: n - NEW, name=f"t{NEW}", data=numbers(20), scorers=exact_match)',
        "eval t0 is gone",
    ),
    "scorer is renamed": (
        """
scorers = {"any": lambda output: 1, f"right{NEW}": exact_match}
eval_case(lambda n: n - NEW, name="t", data=numbers(20), scorers=scorers)
""",
        "scorer right0 of t is gone",
    ),
    "scorer skips the rows": (
        """
def polite(output):
    assume(output)
    return 1
eval_case(lambda n: "" if NEW and n else "ok", name="t", data=numbers(100), scorers=polite)
""",
        "99 newly skipped",
    ),
    "dataset shrinks": (
        'eval_case(abs, name="t", data=numbers(1 if NEW else 100), scorers=exact_match)',
        "99 removed",
    ),
    "baseline had crashed": (
        """
def t(n): return (-1 if n else 0) if NEW else n // (n == 0)
eval_case(t, data=numbers(20), scorers=exact_match)
""",
        "19 crashed in the baseline",
    ),
}


def write(project, body, new):
    write_eval(project, f"NEW = {int(new)}\n{body}")


def verdicts(project, baseline, exit):
    """Return each gate's verdict on the latest run, which is made here."""
    project.cli("run", "--against", baseline, exit=exit)
    return [project.json("diff", baseline, "--gate", gate, exit=exit) for gate in GATES]


@pytest.mark.parametrize("case", UNEARNED)
def test_what_went_unmeasured_gives_no_verdict(project, case):
    body, reason = UNEARNED[case]
    write(project, STEADY + body, new=False)
    project.cli("run", "--note", "v", exit=None)
    project.cli("export", "--format", "baseline", "-o", "base.json")
    write(project, STEADY + body, new=True)
    for diff in verdicts(project, "base.json", exit=2):
        assert reason in " ".join(diff["no_verdict"]) and diff["advice"]
    project.cli("diff", "v", exit=2)
    project.cli("diff", "v", "--allow-missing", exit=2 if "crashed" in case else 0)


@pytest.mark.parametrize(("evals", "rows"), [(20, 10), (5, 8)])
def test_a_fall_across_many_small_evals_is_a_regression(project, evals, rows):
    write(project, small_evals(evals, rows), new=False)
    project.cli("run", "--note", "v")
    write(project, small_evals(evals, rows), new=True)
    assert all(diff["has_regression"] for diff in verdicts(project, "v", exit=1))


def test_a_loosened_scorer_gives_no_verdict(project):
    body = """
def right(output, expected): return {}
eval_case(lambda n: n - NEW, name="t", data=numbers(20), scorers=right)
"""
    write(project, body.format("output == expected"), new=False)
    project.cli("run", "--note", "v")
    write(project, body.format("True"), new=True)
    for diff in verdicts(project, "v", exit=2):
        assert "evaldeco rescore" in diff["advice"][0]


def test_a_partial_baseline_cannot_pass_a_wider_run(project):
    write(project, STEADY, new=False)
    project.cli("run", "--limit", 1)
    project.cli("export", "--format", "baseline", "-o", "base.json")
    verdicts(project, "base.json", exit=2)
    project.cli("run", "--limit", 1, "--against", "base.json")


def test_paths_pair_with_a_baseline_from_another_checkout(project):
    body = """
from pathlib import Path
rows = [(Path(__file__).parent / f"{n}.txt", "ok") for n in range(50)] + [("text", "ok")]
def t(x): return "ok" if x == "text" or not NEW else ""
eval_case(t, data=rows, scorers=exact_match)
"""
    project.write("one/pyproject.toml", "")
    write_eval(project, f"NEW = 0\n{body}", "one/app.eval.py")
    project.cli("run", cwd="one")
    project.cli("export", "--format", "baseline", "-o", "../base.json", cwd="one")
    shutil.move(project.root / "one", project.root / "two")
    write_eval(project, f"NEW = 1\n{body}", "two/app.eval.py")
    project.cli("run", "--against", "../base.json", cwd="two", exit=1)
    for gate in GATES:
        diff = project.json("diff", "../base.json", "--gate", gate, cwd="two", exit=1)
        assert diff["evals"][0]["scorers"]["exact_match"]["broke"] == 50


def test_a_few_broken_rows_among_very_many_fail_the_default_gate(project):
    body = """
def t(n): return n - NEW * (n < 19)
eval_case(t, data=numbers(20_000), scorers=exact_match)
"""
    write(project, body, new=False)
    project.cli("run", "--note", "v")
    write(project, body, new=True)
    project.cli("run", "--against", "v", exit=1)
    project.cli("diff", "v", "--gate", "threshold")


def test_leaving_out_on_purpose_passes_and_says_what_it_covers(project):
    write(project, STEADY, new=False)
    other = 'eval_case(abs, name="{}", data=numbers(20), scorers=exact_match, tags=["slow"])'
    write_eval(project, other.format("other"), "more/b.eval.py")
    project.cli("run")
    project.cli("export", "--format", "baseline", "-o", "base.json")
    for narrowing in (["steady"], ["more/"], ["--tag", "slow"], ["--limit", 3]):
        assert (
            "under the auto gate, in the"
            in project.cli("run", *narrowing, "--against", "base.json").stdout
        )

    write_eval(project, other.format("renamed"), "more/b.eval.py")
    project.cli("run", "app.eval.py", "--against", "base.json")
    for narrowing in (["."], ["steady|other"]):
        project.cli("run", *narrowing, "--against", "base.json", exit=2)
    project.cli("run", "--against", "base.json", "--allow-missing")
    project.cli("diff", "base.json")
