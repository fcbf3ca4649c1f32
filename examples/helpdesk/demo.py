"""Take a baseline, switch to a cheaper model, and see which rows that breaks."""

import os
import subprocess
import sys
from pathlib import Path


def evaldeco(*arguments: str, model: str, expect: int) -> None:
    print(f"\n$ HELPDESK_MODEL={model} evaldeco {' '.join(arguments)}\n", flush=True)
    command = [sys.executable, "-m", "evaldeco", *arguments]
    environment = {**os.environ, "HELPDESK_MODEL": model}
    code = subprocess.run(command, cwd=Path(__file__).parent, env=environment).returncode
    if code != expect:
        sys.exit(f"Expected exit code {expect}, but got {code}.")


evaldeco("run", "--note", "large-model", model="large", expect=0)
evaldeco("run", "--against", "large-model", model="small", expect=1)
print("\nTo browse both runs: cd examples/helpdesk && ../../.venv/bin/evaldeco ui")
