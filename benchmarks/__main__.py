"""`python -m benchmarks [CASE ...]` prints a Markdown table. Progress goes to stderr."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import click

from benchmarks import features, table, targets
from benchmarks.environments import PEERS
from benchmarks.tools import Bench

GROUPS = {"targets": targets.CASES, "features": features.CASES}
CASES = {case.__name__: case for group in GROUPS.values() for case in group}


@click.command(
    epilog="\n\n".join(f"{k}: {', '.join(c.__name__ for c in v)}" for k, v in GROUPS.items())
)
@click.argument("names", nargs=-1, type=click.Choice([*GROUPS, *CASES]), metavar="[CASE|GROUP]...")
@click.option("--repeats", type=click.IntRange(1), default=3, help="Times to run each process.")
@click.option("--scale", type=float, default=1, help="Multiplies every size, to try a case out.")
def main(names: tuple[str, ...], repeats: int, scale: float) -> None:
    """Time evaldeco beside its peers. Without a name, every case runs."""
    peers = ", ".join(f"{name} {version}" for name, version in PEERS.items())
    print(f"Python {platform.python_version()} on {os.cpu_count()} cores; {peers}.")
    print(f"Whole processes: the median time and highest memory of {repeats}.\n\n{table.HEAD}")
    for name in names or GROUPS:
        for case in GROUPS.get(name) or [CASES[name]]:
            print(case.__name__, file=sys.stderr)
            with tempfile.TemporaryDirectory() as scratch:
                for line in case(Bench(Path(scratch), repeats, scale)):
                    print(line, flush=True)


main()
