"""The manual's examples run, and it leaves nothing public out."""

import re
from typing import get_origin

import click
import msgspec.inspect
import pytest

import evaldeco
import evaldeco.metrics
import evaldeco.scorers
from evaldeco.cli import evaldeco as command_line
from evaldeco.dsl.dataset import DatasetOptions
from evaldeco.dsl.options import ProjectOptions
from evaldeco.dsl.scorer import ScorerOptions
from evaldeco.shapes.commands import DryRunShape, GatedRunShape
from evaldeco.shapes.runs import FullEvalShape, RunShape
from tests.conftest import REPO
from tests.manual.pages import (
    DOCS,
    NEED_SDKS,
    README,
    SKILL,
    examples,
    is_excerpt,
    needs_shell_tools,
    run,
    run_example,
    run_examples,
)

PAGES = [*sorted(REPO.glob("*.md")), *DOCS, SKILL]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in [README, *DOCS])
RUN_HERE = [page for page in PAGES if examples(page) and page not in NEED_SDKS]
CONTEXT = click.Context(command_line)
COMMANDS = [command_line.get_command(CONTEXT, name) for name in command_line.list_commands(CONTEXT)]


@needs_shell_tools
@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(project, page):
    run_examples(project, page)


@needs_shell_tools
def test_the_skill_s_git_commands_name_the_commit(project):
    app, rows, eval_file, broken_app, *_ = (each for each in examples(SKILL) if each["title"])
    for file in (app, rows, eval_file):
        run_example(project, file)
    project.git("init", "--initial-branch", "main")
    project.git("add", ".")
    project.git("commit", "-m", "Route tickets")
    project.git("switch", "--create", "change")
    run_example(project, broken_app)
    project.git("commit", "-am", "Match charges alone")

    [commands] = re.findall(r"```console\n(.*?)```", SKILL.read_text(encoding="utf-8"), re.DOTALL)
    printed = run(project, ["bash", "-e", "-c", commands], commands)
    assert '{"has_regression":true,"no_verdict":[]}' in printed
    assert '"subject":"Match charges alone"' in printed


def test_shown_output_may_differ_only_in_ids_times_and_lines_left_out():
    printed = "route  0.900\nRun 0923dd54cc5a took 871 ms.\nNo regression.\n"
    assert is_excerpt("...\nRun ece28a93bb5d took 1.01 s.\n", printed)
    for wrong in ("", "route  0.800\n", "No regression.\nroute  0.900\n"):
        assert not is_excerpt(wrong, printed)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_each_command_and_option_is_documented_and_has_an_example(command):
    assert f"evaldeco {command.name}" in command.help
    assert f"`{command.name}" in (REPO / "docs/cli.md").read_text(encoding="utf-8")
    flags = [
        each.opts[0]
        for each in command.params
        if isinstance(each, click.Option) and not each.hidden
    ]
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", MANUAL)] == []


def test_each_public_name_and_option_is_documented():
    options = [
        *ProjectOptions.__annotations__,
        *ScorerOptions.__annotations__,
        *DatasetOptions.__annotations__,
    ]
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", MANUAL, re.DOTALL))
    names = [*evaldeco.__all__, *evaldeco.scorers.__all__, *options]
    assert [name for name in names if not re.search(rf"\b{name}\b", code)] == []


def structs_in(kind):
    """Yield each struct that a value of this msgspec type can hold."""
    if isinstance(kind, msgspec.inspect.StructType):
        yield get_origin(kind.cls) or kind.cls
    inner = [getattr(kind, name, None) for name in ("item_type", "value_type")]
    inner += [*getattr(kind, "types", ()), *(field.type for field in getattr(kind, "fields", ()))]
    for each in filter(None, inner):
        yield from structs_in(each)


def undocumented_shapes(page):
    """Name each struct whose own keys do not all stand in one pair of braces in the sketch."""
    [sketch] = re.findall(r"^## JSON$.*?```text(.*?)```", page, re.DOTALL | re.MULTILINE)
    objects = []
    while innermost := re.search(r"\{([^{}]*)\}", sketch):
        objects.append(set(re.findall(r"(?:^|,)\s*(\w+)", innermost[1])))
        sketch = sketch.replace(innermost[0], "", 1)

    def keys(struct):
        return set(struct.__struct_encode_fields__ if issubclass(struct, msgspec.Struct) else ())

    printed = msgspec.inspect.multi_type_info([RunShape[FullEvalShape], GatedRunShape, DryRunShape])
    structs = {base for kind in printed for each in structs_in(kind) for base in each.__mro__}
    return {
        struct.__name__
        for struct in structs
        if not any(keys(struct).difference(*map(keys, struct.__bases__)) <= o for o in objects)
    }


def test_each_key_of_the_json_is_documented_in_its_place():
    page = (REPO / "docs/cli.md").read_text(encoding="utf-8")
    assert undocumented_shapes(page) == set()
    assert undocumented_shapes(page.replace("{name, score, total", "{score, total")) == {
        "EvalShape"
    }
    assert "DiffShape" in undocumented_shapes(page.replace("{from: {run_id", "{old: {run_id"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(
        r"```.*?```|`[^`\n]+`", "code", page.read_text(encoding="utf-8"), flags=re.DOTALL
    )
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.is_file(), target  # The site has no page for a folder.
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("index", ["README.md", "zensical.toml"])
def test_the_readme_and_the_site_list_every_page(index):
    listed = (REPO / index).read_text(encoding="utf-8")
    assert [page.name for page in DOCS if page.relative_to(REPO).as_posix() not in listed] == []


def test_the_api_page_has_every_public_name():
    modules = [evaldeco, evaldeco.scorers, evaldeco.metrics]
    names = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    page = (REPO / "docs/api.md").read_text(encoding="utf-8")
    assert names - set(re.findall(r"^::: (\S+)", page, re.MULTILINE)) == set()


def test_version_and_completion(project):
    assert evaldeco.__version__ in project.cli("--version").stdout
    env = {
        "_EVALDECO_COMPLETE": "bash_complete",
        "COMP_WORDS": "evaldeco diff --ga",
        "COMP_CWORD": "2",
    }
    assert project.cli(env=env).stdout.split() == ["plain,--gate"]
