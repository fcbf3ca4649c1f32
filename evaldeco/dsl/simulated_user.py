"""Define `simulated_user`, which marks the part of a task that plays the user."""

from time import perf_counter

from evaldeco.dsl.scope import current_scope, first_use, is_simulating


class simulated_user:
    """Count the model calls and the time of this `with` block apart from the task's.

    It works in sync and async code. Outside a run, it does nothing.
    """

    def __enter__(self) -> None:
        self._token, self._started = is_simulating.set(True), perf_counter()

    def __exit__(self, *raised: object) -> None:
        is_simulating.reset(self._token)
        if (scope := current_scope.get()) and not is_simulating.get():
            with first_use:
                scope.simulator_seconds += perf_counter() - self._started
