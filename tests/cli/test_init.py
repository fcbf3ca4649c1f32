import pytest
import yaml

from evaldeco.resources import shipped_folder

SKILL = shipped_folder("skills") / "evaldeco" / "SKILL.md"


def test_the_first_eval_runs_and_catches_a_regression(project):
    project.cli("init")
    assert project.json("run", "--note", "baseline", "--json")["score"] == 0.75
    file = project.root / "evals" / "sentiment.eval.py"
    file.write_text(file.read_text().replace('"love", ', '"like", '))
    assert "I love it." in project.cli("run", "--against", "baseline", exit=1).stdout


def test_it_goes_where_the_config_looks(project):
    project.write("evaldeco.config.json", '{"paths": ["quality"]}')
    assert "quality" in project.cli("init").stderr
    assert project.json("run", "--json")["ok"]


@pytest.mark.parametrize(
    ("options", "name"),
    [([], "evals/sentiment.eval.py"), (["--skill"], ".agents/skills/evaldeco/SKILL.md")],
)
def test_nothing_is_overwritten(project, options, name):
    project.cli("init", *options)
    assert "is there already" in project.cli("init", *options).stderr
    project.write(name, "mine")
    assert "alone" in project.cli("init", *options, exit=2).stderr
    assert project.lines(name) == ["mine"]


def test_a_file_in_the_folder_s_place_is_a_clear_error(project):
    project.write("evals", "")
    assert project.cli("init", exit=2).stderr.startswith("Cannot write evals: ")


def test_the_skill_is_installed_at_the_project_s_root(project):
    project.git("init")
    project.write("src/app.py", "")
    project.cli("init", "--skill", cwd="src")
    for folder in (".agents", ".claude"):
        installed = project.lines(f"{folder}/skills/evaldeco/SKILL.md")
        assert installed == SKILL.read_text(encoding="utf-8").splitlines()
    assert not list(project.root.rglob("*.eval.py"))


def test_the_skill_is_in_the_agent_skills_format():
    text = SKILL.read_text(encoding="utf-8")
    nothing, header, _ = text.split("---\n", 2)
    fields = yaml.safe_load(header)
    assert nothing == "" and set(fields) == {"name", "description", "compatibility"}
    assert fields["name"] == SKILL.parent.name
    assert len(fields["description"]) <= 1024 and len(fields["compatibility"]) <= 500
    assert len(text.splitlines()) < 200
