import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

SLEEPER = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])"


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_signal_saves_the_finished_rows_and_leaves_no_process(bench, name, code):
    bench.write("rows.csv", "input,expected\nquick,one\nslow,one\n")
    bench.task("if text == 'quick': return answer", SLEEPER)
    bench.hold()
    process = bench.project.start("run", "--watch", "--concurrency", 1)
    bench.held()
    process.send_signal(getattr(signal, name))
    process.communicate(timeout=60)  # The pipes stay open for as long as any descendant lives.
    assert process.returncode == code
    run = bench.project.json("show")
    assert (run["status"], run["evals"][0]["total_tests"]) == ("incomplete", 1)


def test_a_syntax_error_is_shown_and_its_own_log_starts_no_run(bench):
    def finished():
        return "\n".join(bench.project.lines("log.txt")).count("Watching for changes")

    bench.task("shell('')")
    keyboard, terminal = os.openpty()
    with open("log.txt", "w") as log:
        process = bench.project.start(
            "run", "--watch", stdin=terminal, stdout=log, stderr=subprocess.STDOUT
        )
    bench.until(lambda: finished() == 1)
    bench.write("helper.py", "WORD = (\n")
    bench.until(lambda: finished() == 2)
    os.write(keyboard, b"r\n")
    bench.until(lambda: finished() == 3)
    process.terminate()
    process.wait()
    os.close(keyboard)
    os.close(terminal)

    lines = bench.project.lines("log.txt")
    reasons = [line.split(" ", 1)[1] for line in lines if line.endswith("Running again.")]
    assert reasons == ["helper.py changed. Running again.", "Running again."]
    assert any(line.startswith("Load error helper.py:1: SyntaxError") for line in lines)
