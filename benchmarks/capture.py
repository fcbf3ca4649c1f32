"""`python -m benchmarks.capture` prints the CPU time that capture adds to a run.

The server runs in another process, so only the app's and evaldeco's own time is counted.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

import click

from benchmarks.measuring import check
from evaldeco import evaluate

ROLES = ["system", *["user", "assistant"] * 3, "user"]
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = [
    {"type": "function", "function": {"name": f"tool_{number}", "parameters": SCHEMA}}
    for number in range(5)
]


def serve(pipe: Connection) -> None:
    from tests.model_server import ModelServer

    with ModelServer() as server:
        pipe.send(server.url)
        pipe.recv()


def cpu_seconds(task: Callable[[str], object], rows: int, capture: bool, calls: int) -> float:
    data = [{"input": f"Where is order {number}?"} for number in range(rows)]
    began = time.process_time()
    summary = evaluate("app", task=task, data=data, scorers=answered, capture=capture, save=True)
    seconds = time.process_time() - began
    check("the run", summary.score, 1)
    check("capture", summary.usage.task.calls if summary.usage.task else 0, calls)
    return seconds


def answered(output: object) -> bool:
    return bool(output)


def compare(name: str, task: Callable[[str], object], rows: int, calls: int, repeats: int) -> None:
    cpu_seconds(task, rows, True, calls)  # The first run loads the SDK's modules and the prices.
    pairs = [
        (cpu_seconds(task, rows, False, 0), cpu_seconds(task, rows, True, calls))
        for _ in range(repeats)
    ]
    off, on = (median(side) / rows * 1e6 for side in zip(*pairs, strict=True))
    added = median(on / off for off, on in pairs) - 1
    print(f"| {name} | {off:,.0f} µs | {on:,.0f} µs | {added:+.1%} |", flush=True)


@click.command()
@click.option("--repeats", type=click.IntRange(1), default=21, help="Pairs of runs to time.")
def main(repeats: int) -> None:
    """Time runs with and without capture, in turns."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,), daemon=True).start()
    url = ours.recv()
    print("| App | CPU time of a trial without capture | With | Added |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVALDECO_DB"] = str(Path(scratch, "runs.db"))
        compare("No HTTP client", str.upper, 5000, 0, repeats)

        from openai import AsyncOpenAI, OpenAI

        def request(question: str) -> dict[str, object]:
            return {"model": "gpt-4o", "messages": [{"role": "user", "content": question}]}

        chat = OpenAI(base_url=url, api_key="unused").chat.completions
        async_chat = AsyncOpenAI(base_url=url, api_key="unused").chat.completions

        def ask(question: str) -> object:
            return chat.create(**request(question)).choices[0].message.content

        async def ask_async(question: str) -> object:
            return (await async_chat.create(**request(question))).choices[0].message.content

        def ask_as_an_agent(question: str) -> object:
            history = [{"role": role, "content": f"{role} {question} " * 20} for role in ROLES]
            return chat.create(model="gpt-4o", messages=history, tools=TOOLS).choices[0].message

        compare("`OpenAI`, one short message", ask, 200, 200, repeats)
        compare("`AsyncOpenAI`, one short message", ask_async, 200, 200, repeats)
        compare("`OpenAI`, 8 messages and 5 tools", ask_as_an_agent, 100, 100, repeats)
    ours.send("stop")


if __name__ == "__main__":
    main()
