"""A task can hand the functions and classes of its own eval file to another process."""

import multiprocessing

from tests.evals import write_eval

POOLS = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from {helper} import FOLDER

@dataclass
class Reply:
    folder: str

def work():
    return Reply(FOLDER)

@eval_case(name="{folder}", data=[(each, "{folder}") for each in {methods}], scorers=exact_match)
def task(method):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(work).result().folder
"""


def test_a_process_pool_runs_a_function_of_an_eval_file(project):
    methods = [each for each in multiprocessing.get_all_start_methods() if each != "fork"]
    project.write("package/__init__.py", "")
    # The first two files have one name and so do their helpers. The third is in a package.
    for folder, helper in {"a-1": "helper", "b-2": "helper", "package": ".helper"}.items():
        project.write(f"{folder}/helper.py", f"FOLDER = {folder!r}")
        body = POOLS.format(folder=folder, helper=helper, methods=methods)
        write_eval(project, body, f"{folder}/app.eval.py")
    run = project.json("run", "--json")
    assert {each["name"]: each["score"] for each in run["evals"]} == {
        "a-1": 1,
        "b-2": 1,
        "package": 1,
    }
