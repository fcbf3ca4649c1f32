import os
import sys

from evaldeco.watch import watcher


def test_each_edit_gives_one_rerun_with_the_new_content(bench, monkeypatch):
    monkeypatch.setattr(watcher, "RESCAN_SECONDS", 600)  # The system's notifications alone.
    bench.start()
    bench.rests_at(1)

    helper = bench.project.root / "helper.py"
    before = helper.stat()
    assert list(helper.parent.glob("__pycache__/helper.*.pyc"))
    bench.write("helper.py", "WORD = 'two'\n")
    assert helper.stat().st_size == before.st_size
    assert bench.rests_at(2).changed == ("helper.py",)
    assert bench.output() == "two"

    bench.write("helper.py", "WORD = (\n")
    assert bench.rests_at(3).problem is None
    assert "helper.py:1: SyntaxError" in bench.project.json("show")["load_errors"][0]["message"]

    bench.write("helper.py", "WORD = 'six'\n")
    bench.rests_at(4)
    bench.write("rows.csv", "input,expected\nq,six\n")
    bench.rests_at(5)
    [row] = bench.project.results()
    assert (row["output"], row["expected"]) == ("six", "six")
    assert "helper" not in sys.modules


def test_bytecode_from_the_same_second_is_not_run(bench):
    helper, second = bench.project.root / "helper.py", 1_700_000_000
    os.utime(helper, (second + 0.1, second + 0.1))
    bench.start().pause()
    bench.rests_at(1)
    os.utime(next(helper.parent.glob("__pycache__/helper.*")), (second + 0.2, second + 0.2))
    bench.write("helper.py", "WORD = 'two'\n")
    os.utime(helper, (second + 0.3, second + 0.3))
    bench.watcher.resume()
    bench.rests_at(2)
    assert bench.output() == "two"


def test_only_new_content_that_a_run_uses_costs_a_run(bench, capfd):
    root = bench.project.root
    bench.start(database=root / "runs.db")
    bench.rests_at(1)
    for litter in (".helper.py.swp", "helper.py~", "4913", "#helper.py#", "helper.py___jb_tmp___"):
        bench.write(litter, "x")
    bench.write("helper.py", "WORD = 'one'\n")
    os.utime(root / "rows.csv")
    bench.write("README.md", "Notes")
    bench.project.cli("note", "latest", "v1", "--db", "runs.db")
    bench.rests_at(1)
    assert "README.md changed, but no run has read it." in capfd.readouterr().err

    (root / "helper.py").rename(root / "helper.py~")
    bench.write("helper.py.tmp.12", "WORD = 'two'\n").replace(root / "helper.py")
    bench.write("rows.csv", "input,expected\nq,two\n")
    assert bench.rests_at(2).changed == ("helper.py", "rows.csv")


def test_what_a_run_reads_is_watched_wherever_it_is(bench, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    rows = elsewhere / "later" / "rows.csv"
    bench.project.git("init")
    bench.write(".gitignore", "private/\n")
    bench.write("private/a.txt", "a")
    files = "sorted(pathlib.Path('private').glob('*.txt'))"
    bench.task(f"answer = ''.join(each.read_text() for each in {files})", data=str(rows))
    bench.start()
    bench.rests_at(1)

    bench.write(rows, "input,expected\nq,one\n")
    bench.rests_at(2)
    bench.write("private/a.txt", "A")
    bench.rests_at(3)
    bench.write("private/b.txt", "b")
    bench.rests_at(4)
    assert bench.output() == "Ab"


def test_a_new_eval_file_in_a_new_folder_is_run(bench):
    bench.start()
    bench.rests_at(1)
    source = (bench.project.root / "qa.eval.py").read_text()
    bench.write("a/b/new.eval.py", source.replace("data='", "name='new', data='../../"))
    bench.rests_at(2)
    assert [each["name"] for each in bench.project.json("show")["evals"]] == ["new", "task"]


def test_saves_during_a_run_let_it_finish_and_give_one_more(bench):
    bench.write("prompt.txt", "a")
    bench.task("answer += open('prompt.txt').read()")
    bench.hold()
    bench.start()
    for runs, (word, prompt) in enumerate([("two", "b"), ("six", "c")], start=1):
        bench.until(lambda runs=runs: bench.watcher.state.runs == runs)
        bench.held()
        bench.write("helper.py", f"WORD = {word!r}\n")
        bench.write("prompt.txt", prompt)
        bench.until(lambda: bench.watcher.state.changed == ("helper.py", "prompt.txt"))
        bench.until(lambda: bench.watcher.state.pending)
        bench.watcher.pause()
        bench.release()
        assert bench.rests_at(runs).pending
        bench.hold()
        bench.watcher.resume()
    bench.release()
    assert not bench.rests_at(3).pending
    assert bench.output() == "sixc"
    assert [run["status"] for run in bench.project.json("list")] == ["complete"] * 3


def test_a_rerun_by_hand_works_while_paused(bench):
    bench.start().pause()
    bench.rests_at(1)
    bench.write("helper.py", "WORD = 'two'\n")
    bench.until(lambda: bench.watcher.state.pending)
    bench.watcher.rerun()
    state = bench.rests_at(2)
    assert (state.paused, state.pending, bench.output()) == (True, False, "two")
    bench.watcher.resume()
    bench.rests_at(2)


def test_a_failure_that_stores_no_run_is_the_problem_until_mended(bench):
    bench.write("evaldeco.config.json", "{")
    bench.start()
    assert bench.rests_at(1).problem.startswith("evaldeco.config.json: ")
    bench.write("evaldeco.config.json", "{}")
    bench.write("helper.py", "import os; os._exit(7)")
    assert "exit code 7" in bench.rests_at(2).problem
    bench.write("helper.py", "WORD = 'two'\n")
    assert bench.rests_at(3).problem is None
