"""Evaluate LLM applications with decorators. Importing this package does not load the runner."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evaldeco.dsl.cached import cached
from evaldeco.dsl.dataset import Dataset, dataset
from evaldeco.dsl.eval_case import eval_case
from evaldeco.dsl.metric import Metric, metric
from evaldeco.dsl.options import define_config
from evaldeco.dsl.scope import trial_number
from evaldeco.dsl.scorer import Score, Scorer, assume, scorer
from evaldeco.dsl.simulated_user import simulated_user
from evaldeco.errors import EvaldecoError

if TYPE_CHECKING:
    from evaldeco.api import EvalSummary, RunSummary, aevaluate, compare, evaluate, load_run
    from evaldeco.dsl.trace import Trace, log
    from evaldeco.tracing.usage import record_usage

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "EvalSummary",
    "EvaldecoError",
    "Metric",
    "RunSummary",
    "Score",
    "Scorer",
    "Trace",
    "aevaluate",
    "assume",
    "cached",
    "compare",
    "dataset",
    "define_config",
    "eval_case",
    "evaluate",
    "load_run",
    "log",
    "metric",
    "record_usage",
    "scorer",
    "simulated_user",
    "trial_number",
]

if not TYPE_CHECKING:
    _LOADED_ON_USE = {"Trace": "dsl.trace", "log": "dsl.trace", "record_usage": "tracing.usage"}

    def __getattr__(name: str) -> Any:
        if name in __all__:
            module = import_module(f"evaldeco.{_LOADED_ON_USE.get(name, 'api')}")
            return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'evaldeco' has no attribute {name!r}")
