"""Which rows are the same row in another checkout."""

import shutil

from tests.evals import write_eval

RELEASED_IDS = ["ec9db6560474aa57", "4994faf8e6d07be9", "e4f3670d9b50fdab"]
"""The ids that the first release gave to the rows of `others`."""

PATHS = """
from pathlib import Path

HERE = Path(__file__).parent
files = [(HERE / f"{n}.txt", {"copy": HERE / "out" / f"{n}.txt"}) for n in range(50)]
others = [Path("relative.txt"), Path("/elsewhere/a.txt"), "text"]

def named(output, input):
    return output == str(input)

eval_case(lambda file: str(file), name="files", data=files, scorers=named)
eval_case(lambda file: str(file), name="sample", data=dataset(files).sample(9), scorers=named)
eval_case(lambda file: str(file), name="others", data=[(x, x) for x in others], scorers=named)
"""


def test_paths_inside_the_project_pair_across_checkouts(project):
    write_eval(project, PATHS, "first/evals/app.eval.py")
    project.write("first/pyproject.toml", "[tool.evaldeco]")
    shutil.copytree(project.root / "first", project.root / "second")
    project.cli("run", cwd="first")
    project.cli("export", "--format", "baseline", "--output", "../baseline.json", cwd="first")

    diff = project.json("run", "--against", "../baseline.json", "--json", cwd="second")["diff"]
    paired = {each["name"]: each["rows"]["paired"] for each in diff["evals"]}
    assert paired == {"files": 50, "sample": 9, "others": 3}

    [others] = project.json("show", "--full", "--eval", "others", cwd="second")["evals"]
    assert [row["id"] for row in others["results"]] == RELEASED_IDS
