"""Add the options to pytest. Every pytest run loads this file, so the rest waits for `--evals`."""

from pathlib import Path

import pytest

EVAL_SUFFIX = ".eval.py"  # Importing it from the runner would cost plain pytest time.


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("evaldeco")
    group.addoption(
        "--evals",
        action="store_true",
        help="Also run the project's evals, each as a test, and store them as one run.",
    )
    group.addoption(
        "--evals-against",
        metavar="REF",
        help="As --evals, with one more test that gates the run as `evaldeco run --against` does.",
    )
    group.addoption(
        "--evals-allow-missing",
        action="store_true",
        help="With --evals-against, give a verdict although evals, scorers or rows are gone.",
    )
    group.addoption(
        "--evals-max-rechecks",
        type=int,
        metavar="N",
        help="With --evals-against, make at most this many extra trials.",
    )
    group.addoption(
        "--evals-budget",
        type=float,
        metavar="DOLLARS",
        help="With --evals, start no trial once this much is paid.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "evals: an evaldeco eval, collected with --evals.")
    if config.getoption("evals") or config.getoption("evals_against") is not None:
        from evaldeco.pytest_plugin.hooks import Evals

        config.pluginmanager.register(Evals(config), "evaldeco-evals")


def pytest_collection(session: pytest.Session) -> None:
    """Refuse an eval file named without --evals, which pytest would fail to import."""
    for argument in session.config.args:
        if argument.partition("::")[0].endswith(EVAL_SUFFIX):
            raise pytest.UsageError(f"{argument} holds evals. Add --evals to run them.")


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return collection_path.name.endswith(EVAL_SUFFIX) or None
