"""Datasets as a user meets them, through the command line."""

EVAL = """
    from evaldeco import dataset, eval_case
    from evaldeco.scorers import exact_match

    @eval_case(data=dataset("rows.csv"), scorers=[exact_match])
    def repeat(text: str, times: int) -> str:
        return text * times
"""


def test_saving_a_file_another_way_keeps_row_identities(project):
    project.write("evals/repeat.eval.py", EVAL)
    file = project.write("evals/rows.csv", "text,times,expected\nCafé,2,CaféCafé\n007,1,007\n")
    project.cli("run")
    before = [(row["id"], row["input"], row["status"]) for row in project.results()]
    assert before[1][1:] == ({"text": "007", "times": 1}, "ok")

    other = "Report\r\n\r\nTimes;TEXT;Expected\r\n2;Café;CaféCafé\r\n;;\r\n1;007;007\r\n"
    file.write_bytes(other.encode("cp1252"))
    project.cli("run")
    assert [(row["id"], row["input"], row["status"]) for row in project.results()] == before


def test_a_bad_row_is_a_load_error_that_names_its_line(project):
    project.write("repeat.eval.py", EVAL)
    project.write("rows.csv", "text,times,expected\na,1,a\nHello, world,1,x\n")
    run = project.cli("run", exit=None)
    assert run.returncode != 0
    assert "rows.csv:3: this row has too many cells" in run.stdout + run.stderr
    assert "Traceback" not in run.stdout + run.stderr


def test_a_strategy_gives_the_same_rows_after_the_app_is_edited(project):
    project.write(
        "drawn.eval.py",
        """
        from hypothesis import strategies as st
        from evaldeco import dataset, eval_case
        import app

        rows = dataset(st.text().map(lambda text: (text, text)), n=200, seed=3)
        eval_case(app.echo, data=rows, scorers={"same": lambda output, expected: True})
        """,
    )
    runs = []
    for constants, hash_seed in [("", "1"), ("WORDS = ['alpha', 'beta', 'gamma']", "2")]:
        project.write("app.py", f"{constants}\ndef echo(text): return text\n")
        project.cli("run", env={"PYTHONHASHSEED": hash_seed})
        runs.append([row["input"] for row in project.results()])
    assert len(runs[0]) == 200 and runs[0] == runs[1]


def test_the_answer_to_a_stream_of_text_stays_text(project):
    project.write("rows.csv", 'input,expected\nq,"[1, 2]"\n')
    project.write(
        "a.eval.py",
        """
        from collections.abc import Iterable
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        @eval_case(data="rows.csv", scorers=exact_match)
        def stream(text) -> Iterable[str]:
            yield from ["[1,", " 2]"]
        """,
    )
    assert project.json("run", "--json")["score"] == 1


def test_a_path_in_a_data_file_leads_to_one_file_and_one_id_from_any_folder(project):
    project.write("pyproject.toml", "")
    project.write("evals/pages/a.txt", "A")
    project.write("evals/rows.csv", "page,expected\npages/a.txt,A\n")
    project.write(
        "evals/a.eval.py",
        """
        from pathlib import Path
        from evaldeco import eval_case
        from evaldeco.scorers import exact_match

        @eval_case(data="rows.csv", scorers=exact_match, min_score=1)
        def read(page: Path):
            return page.read_text()
        """,
    )
    for folder in ("evals", ".", "evals/pages"):
        project.cli("run", cwd=folder)
        assert [row["id"] for row in project.results()] == ["816cb1421c412883"]  # As 0.1.0 gave it.
