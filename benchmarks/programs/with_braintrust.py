"""The workload for braintrust, which sends and stores nothing."""

from braintrust import Eval, EvalCase, Score, current_span
from braintrust.framework import set_thread_pool_max_workers
from workload import CONCURRENCY, exact, make_task, pairs, report, same_length


def record_tokens(input_tokens, output_tokens):
    current_span().log(metrics={"prompt_tokens": input_tokens, "completion_tokens": output_tokens})


# One async scorer that gives both scores spares it a thread and a span for each.
async def both(output, expected):
    return [Score(each.__name__, each(output, expected)) for each in (exact, same_length)]


task = make_task(record_tokens)
# Its pool has a thread for each core, which would cap blocking tasks below the concurrency.
if task.__name__ == "answer_after_blocking":
    set_thread_pool_max_workers(CONCURRENCY)

results = Eval(
    "bench",
    data=lambda: (EvalCase(input=text, expected=expected) for text, expected in pairs()),
    task=task,
    scores=[both],
    max_concurrency=CONCURRENCY,
    no_send_logs=True,
).results
report({name: [each.scores[name] for each in results] for name in ("exact", "same_length")})
