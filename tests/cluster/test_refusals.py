"""A cluster that cannot run the project says why, and exits 2."""

import socket

import pytest

EVAL = """
    import os
    from evaldeco import eval_case
    {top}
    @eval_case(data=[({input}, "a")], scorers={{"any": lambda output: 1}})
    def echo(text):
        return text
"""


def refusal(project, *flags, top="", input="'a'", **options):
    project.write("echo.eval.py", EVAL.format(top=top, input=input))
    errors = project.cli("run", *flags, exit=2, **options).stderr
    assert "Traceback" not in errors
    return errors


def test_an_unreachable_scheduler(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"Cannot reach a Dask scheduler at {address}" in refusal(project, "--dask", address)
    assert not project.db.exists()


def test_a_cluster_without_workers(project, empty_cluster):
    errors = refusal(project, "--dask", empty_cluster.address)
    assert f"Start one with `dask worker {empty_cluster.address}`" in errors


@pytest.mark.parametrize(
    ("package", "message"),
    [
        ("__version__ = '0.0.1'", "has evaldeco 0.0.1. Install evaldeco[dask]=="),
        ("raise ModuleNotFoundError('evaldeco')", "cannot import evaldeco"),
    ],
)
def test_a_worker_without_this_evaldeco(project, empty_cluster, package, message):
    (empty_cluster.folder / "evaldeco.py").write_text(package)
    empty_cluster.add_workers(1, PYTHONPATH=str(empty_cluster.folder))
    assert message in refusal(project, "--dask", empty_cluster.address)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("import absent", "echo.eval.py:3: ModuleNotFoundError: No module named 'absent'"),
        ("os._exit(9)", "its process exited with code 9"),
    ],
)
def test_a_project_that_fails_to_load_on_the_workers(project, cluster, statement, message):
    top = f"if 'ON_THE_CLUSTER' in os.environ: {statement}"
    errors = refusal(project, "--dask", cluster.address, top=top)
    assert "cannot load the project" in errors
    assert message in errors


def test_a_row_that_cannot_be_pickled(project):
    errors = refusal(project, "--workers", 1, input="lambda: 1")
    assert "row 1 of 'echo' cannot be sent to a worker" in errors


def test_a_missing_extra(project):
    top = "import sys; sys.modules['distributed'] = None"
    assert "pip install 'evaldeco[dask]'" in refusal(project, "--workers", 2, top=top)
