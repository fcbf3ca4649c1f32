"""Gate a flaky app twice: unchanged, when it passes, and with a model that breaks some rows."""

import os
import subprocess
import sys
from pathlib import Path


def evaldeco(title: str, *arguments: str, model: str, seed: int, expect: int) -> None:
    print(f"\n# {title}\n$ HELPDESK_MODEL={model} evaldeco {' '.join(arguments)}\n", flush=True)
    command = [sys.executable, "-m", "evaldeco", *arguments]
    environment = {**os.environ, "HELPDESK_MODEL": model, "HELPDESK_SEED": str(seed)}
    code = subprocess.run(command, cwd=Path(__file__).parent, env=environment).returncode
    if code != expect:
        sys.exit(f"Expected exit code {expect}, but got {code}.")


baseline, gate = ["--trials", "5", "--note", "large-model"], ["--against", "large-model"]
evaldeco("Take a firm baseline, once.", "run", *baseline, model="large", seed=4, expect=0)
evaldeco("The same app has worse luck, and passes.", "run", *gate, model="large", seed=11, expect=0)
evaldeco("A cheaper model breaks rows.", "run", *gate, model="small", seed=3, expect=1)
print("\nTo browse the runs: cd examples/helpdesk && ../../.venv/bin/evaldeco ui")
