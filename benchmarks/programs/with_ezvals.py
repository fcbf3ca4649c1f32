"""The workload for `ezvals run`. Scoring in the eval's body spares it a thread for each scorer."""

from contextvars import ContextVar
from inspect import iscoroutinefunction

from ezvals import EvalContext, eval
from workload import exact, make_task, pairs, same_length

tokens = ContextVar("tokens", default=None)
task = make_task(lambda *counts: tokens.set({"tokens": counts}))


def store(ctx, output):
    scores = [
        {"key": each.__name__, "value": each(output, ctx.reference)}
        for each in (exact, same_length)
    ]
    ctx.store(output=output, scores=scores, metadata=tokens.get())


cases = [{"input": text, "reference": expected} for text, expected in pairs()]

if iscoroutinefunction(task):

    @eval(cases=cases)
    async def bench(ctx: EvalContext):
        store(ctx, await task(ctx.input))

else:

    @eval(cases=cases)
    def bench(ctx: EvalContext):
        store(ctx, task(ctx.input))
