"""Run evals and read their history from Python, without the registry or the command line."""

from evaldeco.api.evaluating import aevaluate, evaluate
from evaldeco.api.history import compare, load_run
from evaldeco.api.summaries import EvalSummary, RunSummary

__all__ = ["EvalSummary", "RunSummary", "aevaluate", "compare", "evaluate", "load_run"]
