"""Run the evals in a fresh process whenever something that they depend on changes."""

from evaldeco.watch.terminal import watch_in_terminal
from evaldeco.watch.watcher import Watcher, WatchState

__all__ = ["WatchState", "Watcher", "watch_in_terminal"]
