import pytest

WRITER = """
import os, shutil, sqlite3, tempfile, time
now = str(time.time_ns())
for name in ("made.py", "made.json", "made.csv", "made.md", "old.txt", f"out/{now}.py"):
    os.makedirs("out", exist_ok=True)
    with open(name, "w") as file:
        file.write(f"# {now}")
with open("draft", "w") as file:
    file.write(now)
os.replace("draft", "renamed.txt")
shutil.copytree("out", "staged")
os.rename("staged", f"moved{now}")
with sqlite3.connect("log.db") as db:
    db.execute(f"create table t{now} (a)")
"""


@pytest.mark.parametrize("how", ["exec", "shell"])
def test_what_a_run_writes_starts_no_other(bench, how):
    bench.write("old.txt", "from last week")
    bench.task(f"{how}({WRITER!r})", "open('made.json').read(), os.listdir('out')")
    bench.start()
    bench.rests_at(1)
    assert bench.output() == "one"
    bench.write("helper.py", "WORD = 'two'\n")
    assert not bench.rests_at(2).pending
    (bench.project.root / "made.md").unlink()
    bench.rests_at(2)


def test_a_file_that_the_task_reads_and_rewrites_starts_no_run(bench):
    bench.write("count.txt", "")
    bench.task("n = open('count.txt').read()", "pathlib.Path('count.txt').write_text(n + 'x')")
    bench.start()
    assert not bench.rests_at(1).pending


def test_an_input_that_a_subprocess_rewrites_cannot_loop(bench, capfd):
    bench.write("count.txt", "")
    bench.task("open('count.txt').read()", "shell(\"open('count.txt', 'a').write('x')\")")
    bench.start()
    state = bench.rests_at(2)
    assert (state.pending, state.doubtful) == (False, ("count.txt",))
    assert "count.txt changed during the run" in capfd.readouterr().err


def test_a_save_is_told_from_a_subprocess_s_output_in_the_same_run(bench):
    bench.write("prompt.txt", "a")
    bench.task("answer += open('prompt.txt').read()", f"shell({WRITER!r})")
    bench.hold()
    bench.start()
    bench.held()
    bench.write("prompt.txt", "b")
    bench.release()
    assert bench.rests_at(2).changed == ("prompt.txt",)
    assert bench.output() == "oneb"


def test_a_prompt_that_only_a_subprocess_reads_is_followed(bench):
    bench.write("prompt.txt", "a")
    bench.task("answer = shell(\"print(open('prompt.txt').read(), end='')\")")
    bench.hold()
    bench.start()
    bench.held()
    bench.write("prompt.txt", "b")
    bench.release()
    assert bench.rests_at(1).doubtful == ("prompt.txt",)  # It could be the subprocess's output.

    bench.write("prompt.txt", "c")
    bench.rests_at(2)
    bench.hold()
    bench.write("prompt.txt", "d")
    bench.held()
    bench.write("prompt.txt", "e")
    bench.release()
    state = bench.rests_at(4)
    assert not (state.pending or state.doubtful)
    assert bench.output() == "e"


def test_a_client_that_asks_for_the_platform_does_not_make_every_file_count(bench):
    bench.task("import platform; platform.processor()")
    bench.project.git("init")
    bench.start()
    bench.rests_at(1)
    bench.write("README.md", "Notes")
    bench.rests_at(1)


def test_folders_that_everything_writes_to_are_no_inputs(bench):
    bench.task("[os.listdir(each) for each in ('..', '/proc') if os.path.isdir(each)]")
    bench.start()
    bench.rests_at(1)
    (bench.project.root.parent / "another_project").mkdir()
    bench.project.cli("list")  # One more process.
    bench.rests_at(1)
