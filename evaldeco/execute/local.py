"""Offer the back end that runs trials in this process. This is the only door to the scheduler."""

from evaldeco.execute.scheduler.lanes import Lanes, abandoned_calls

__all__ = ["LocalExecutor", "abandoned_calls"]

LocalExecutor = Lanes
