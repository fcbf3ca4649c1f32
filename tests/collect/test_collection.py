import os

import pytest

from tests.evals import write_eval


def an_eval(name, task="abs"):
    return f"""
from evaldeco import eval_case
from evaldeco.scorers import exact_match
eval_case({task}, name={name!r}, data=[(1, 1)], scorers=exact_match)
"""


def names(project, *args, **options):
    return [each["name"] for each in project.json("run", "--json", *args, **options)["evals"]]


def test_only_eval_files_are_imported(project):
    project.git("init")
    project.write(".gitignore", "build/\nscratch.eval.py")
    project.write("env/pyvenv.cfg", "")
    for name in (
        "build/a.eval.py",
        "scratch.eval.py",
        ".hidden/a.eval.py",
        "env/a.eval.py",
        "test_a.py",
        "a_test.py",
        "conftest.py",
    ):
        project.write(name, an_eval(name))
    project.write("deploy.py", "import evaldeco\nraise SystemExit('a script was run')")
    project.write("app.py", an_eval("app"))
    project.write("my evals/x-1.eval.py", an_eval("loose"))
    assert names(project) == ["app", "loose"]


@pytest.mark.parametrize("base", ["", "src/"])
@pytest.mark.parametrize("marker", ["__init__.py", "other.py"])
def test_a_package_module_is_imported_once_under_its_real_name(project, base, marker):
    project.write("pyproject.toml", "")
    project.write(f"{base}shop/{marker}", "")
    project.write(f"{base}shop/helper.py", "same = abs")
    source = "from .helper import same\nprint('imported', __name__)" + an_eval("inner", "same")
    project.write(f"{base}shop/bot.py", source)
    project.write(f"{base}shop/z.eval.py", "from .bot import same" + an_eval("relative", "same"))
    project.write("evals/a.eval.py", "from shop.bot import same" + an_eval("outer", "same"))
    for folder in (".", "evals", f"{base}shop"):
        done = project.cli("run", cwd=folder)
        assert done.stderr == "imported shop.bot\n"
    assert [run["eval_count"] for run in project.json("list")] == [3, 3, 3]
    assert names(project, "evals/") == ["outer"]


def test_each_folder_gets_its_own_helper_also_when_imported_late(project):
    for folder in ("a", "b", "."):
        project.write(f"{folder}/helper.py", f"NAME = {folder!r}")
        write_eval(
            project,
            f"""
            import helper as early

            @eval_case(name={folder!r}, data=[(1, [{folder!r}, True])], scorers=exact_match)
            def task(n):
                import helper
                return [helper.NAME, helper is early]
            """,
            f"{folder}/x.eval.py",
        )
    run = project.json("run", "--json")
    assert (run["eval_count"], run["score"]) == (3, 1)


def test_a_decorated_module_that_a_sibling_imports_is_one_eval(project):
    project.write("bots/app.py", an_eval("app"))
    project.write("bots/z.eval.py", "import app" + an_eval("sibling"))
    assert names(project) == ["app", "sibling"]


@pytest.mark.parametrize("config", ["config = {}", "import helper; config = {}"])
def test_an_edit_of_the_same_size_and_second_is_not_hidden_by_bytecode(project, config):
    helper = project.write("helper.py", "def answer(n): return 1")
    edited = project.write("next.txt", "def answer(n): return 2")
    os.utime(edited, ns=(helper.stat().st_atime_ns, helper.stat().st_mtime_ns))
    project.write("evaldeco.config.py", config)
    project.write("a.eval.py", "from helper import answer" + an_eval("a", "answer"))
    assert project.json("run", "--json")["score"] == 1
    assert list(project.root.glob("__pycache__/helper.*"))
    edited.replace(helper)
    assert project.json("run", "--json")["score"] == 0


def test_two_evals_with_one_name_are_an_error_that_names_both(project):
    project.write("a.eval.py", an_eval("twin"))
    project.write("b.eval.py", an_eval("twin") + an_eval("other"))
    run = project.json("run", "--json", exit=1)
    [error] = run["load_errors"]
    assert "a.eval.py:3" in error["message"] and "b.eval.py:3" in error["message"]
    assert [each["name"] for each in run["evals"]] == ["other"]


@pytest.mark.parametrize(
    ("rows", "message", "kept"),
    [
        ("yield from []", "has no rows", 0),
        ("yield from numbers(2); 1 / 0", "ZeroDivisionError", 2),
        ("yield from numbers(2) + numbers(1)", "repeats the id '0'", 2),
    ],
)
def test_a_bad_dataset_is_a_load_error_and_other_evals_run(project, rows, message, kept):
    write_eval(project, f"def rows():\n    {rows}\neval_case(abs, data=rows, scorers=exact_match)")
    project.write("z.eval.py", an_eval("other"))
    run = project.json("run", "--json", exit=1)
    [error] = run["load_errors"]
    assert message in error["message"] and error["message"].startswith("app.eval.py:")
    assert [each["total_tests"] for each in run["evals"]] == [kept, 1]


CONFIGS = {
    "pyproject.toml": '[tool.evaldeco]\n{key} = 2\ndb_path = "out/my.db"\npaths = ["evals"]',
    "evaldeco.config.json": '{{"{key}": 2, "db_path": "out/my.db", "paths": ["evals"]}}',
    "evaldeco.config.py": "from evaldeco import define_config\n"
    'config = define_config({key}=2, db_path="out/my.db", paths=["evals"])',
}


@pytest.mark.parametrize("file", CONFIGS)
def test_config_is_found_above_and_yields_to_decorators_and_flags(project, file):
    def trials(*args):
        return [
            each["trials"] for each in project.json("run", "--json", *args, cwd="evals")["evals"]
        ]

    project.write(file, CONFIGS[file].format(key="trials"))
    project.write("outside.eval.py", "raise SystemExit")
    project.write("evals/a.eval.py", an_eval("a") + an_eval("b", "abs, trials=3"))
    assert (trials(), trials("--trials", "4")) == ([2, 3], [4, 4])
    assert (project.root / "out/my.db").exists()
    assert project.json("list", env={"EVALDECO_DB": "other.db"}) == []
    assert len(project.json("list", "--db", "out/my.db", env={"EVALDECO_DB": "other.db"})) == 2
    project.write(file, CONFIGS[file].format(key="trails"))
    message = project.cli("run", exit=2).stderr
    assert message.startswith(file) and "Did you mean 'trials'" in message


@pytest.mark.parametrize("file", CONFIGS)
def test_a_config_that_does_not_parse_is_named(project, file):
    project.write(file, "[tool.evaldeco\n")
    assert project.cli("list", exit=2).stderr.startswith(file)


def test_a_config_that_exits_is_an_error(project):
    project.write("evaldeco.config.py", "raise SystemExit(0)")
    assert project.cli("run", exit=2).stderr.startswith("evaldeco.config.py:1")


def test_an_eval_declared_through_a_helper_belongs_to_the_file_that_called_it(project):
    project.write(
        "kit.py",
        """
        from evaldeco import eval_case
        def declare(name):
            eval_case(abs, name=name, data=[(1, 1)], scorers={"any": lambda output: 1})
        """,
    )
    for name in "ab":
        project.write(f"{name}/x.eval.py", f"from kit import declare\ndeclare({name!r})")
    assert (names(project), names(project, "b/")) == (["a", "b"], ["b"])


@pytest.mark.parametrize(
    ("packages", "folder"),
    [(["shop", "shop/gap/deep"], "shop/gap/deep"), (["src/acme/shop"], "src/acme/shop")],
)
def test_a_package_below_a_folder_without_init_has_its_full_name(project, packages, folder):
    for package in packages:
        project.write(f"{package}/__init__.py", "")
    name = folder.removeprefix("src/").replace("/", ".") + ".bot"
    project.write(f"{folder}/bot.py", "print(__name__)" + an_eval("inner"))
    project.write("z.eval.py", f"import {name}" + an_eval("outer"))
    assert project.cli("run").stderr == f"{name}\n"


def test_an_application_module_does_not_hide_the_library_of_its_name(project):
    project.write("app/colorsys.py", "import colorsys\nONE = colorsys.ONE_THIRD * 3")
    project.write("app/bot.py", "from app.colorsys import ONE" + an_eval("a", "lambda n: ONE"))
    assert project.json("run", "--json")["score"] == 1


def test_each_project_of_a_monorepo_imports_its_own_code(project):
    project.git("init")
    for name, base in [("a", ""), ("b", "src/")]:
        project.write(f"{name}/pyproject.toml", "")
        project.write(f"{name}/{base}app/__init__.py", f"def mine(n): return __file__ and {name!r}")
        source = "from app import mine" + an_eval(name, f"lambda n: int(mine(n) == {name!r})")
        project.write(f"{name}/evals/x.eval.py", source)
    run = project.json("run", "--json")
    assert (run["eval_count"], run["score"]) == (2, 1)


def test_a_link_to_an_eval_file_is_no_second_eval(project):
    (project.root / "a.eval.py").symlink_to(project.write("evals/b.eval.py", an_eval("one")))
    assert names(project) == ["one"]
