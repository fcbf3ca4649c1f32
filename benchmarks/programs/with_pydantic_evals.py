"""The workload for pydantic-evals, which stores nothing."""

import asyncio

from anyio.to_thread import current_default_thread_limiter
from pydantic_evals import Case, Dataset, increment_eval_metric
from pydantic_evals.evaluators import Evaluator
from workload import CONCURRENCY, exact, make_task, pairs, report, same_length


def record_tokens(input_tokens, output_tokens):
    increment_eval_metric("input_tokens", input_tokens)
    increment_eval_metric("output_tokens", output_tokens)


task = make_task(record_tokens)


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
