"""The workload for pydantic-evals, which stores nothing."""

import asyncio

from anyio.to_thread import current_default_thread_limiter
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from workload import CONCURRENCY, exact, pairs, report, same_length, task


class Both(Evaluator):
    def evaluate(self, ctx):
        return {
            each.__name__: each(ctx.output, ctx.expected_output) for each in (exact, same_length)
        }


async def main():
    # anyio allows 40 threads, which would cap blocking tasks below the concurrency.
    current_default_thread_limiter().total_tokens = CONCURRENCY
    cases = [Case(inputs=text, expected_output=expected) for text, expected in pairs()]
    dataset = Dataset(name="bench", cases=cases, evaluators=[Both()])
    done = (await dataset.evaluate(task, max_concurrency=CONCURRENCY, progress=False)).cases
    report({name: [each.scores[name].value for each in done] for name in ("exact", "same_length")})


asyncio.run(main())
