"""The workload for braintrust, which sends and stores nothing."""

from braintrust import Eval, EvalCase
from braintrust.framework import set_thread_pool_max_workers
from workload import CONCURRENCY, exact, pairs, report, same_length, task

# Its pool has a thread for each core, which would cap blocking tasks below the concurrency.
if task.__name__ == "answer_after_blocking":
    set_thread_pool_max_workers(CONCURRENCY)

results = Eval(
    "bench",
    data=lambda: (EvalCase(input=text, expected=expected) for text, expected in pairs()),
    task=task,
    scores=[exact, same_length],
    max_concurrency=CONCURRENCY,
    no_send_logs=True,
).results
report({name: [each.scores[name] for each in results] for name in ("exact", "same_length")})
