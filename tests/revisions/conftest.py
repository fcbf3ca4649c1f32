import pytest

APP = """
    BROKEN = {broken}

    def answer(n):
        return -1 if n in BROKEN else n
"""
EVAL = """
    from app import answer
    from evaldeco import eval_case
    from evaldeco.scorers import exact_match

    rows = [{"id": f"r{n}", "input": n, "expected": n} for n in range(12)]
    eval_case(answer, data=rows, scorers=[exact_match])
"""


class Repo:
    """A project under git, whose temporary checkouts go to a folder that a test can look into."""

    def __init__(self, project, temporary):
        self.project, self.temporary = project, temporary
        project.env["TMPDIR"] = str(temporary)
        project.git("init", "--quiet", "--initial-branch", "main")
        project.write(".gitignore", "__pycache__\n.env\n*.log\n")

    def __getattr__(self, name):
        return getattr(self.project, name)

    def app(self, *broken, file="app.py"):
        self.write(file, APP.format(broken=list(broken)))

    def commit(self, subject):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def state(self):
        """Return all that a command must leave as it was."""
        asked = ["--no-optional-locks status --porcelain", "worktree list", "for-each-ref"]
        git_files = {p: p.read_bytes() for p in (self.root / ".git").rglob("*") if p.is_file()}
        return [self.git(*each.split()) for each in asked], git_files, [*self.temporary.iterdir()]


@pytest.fixture
def repo(project, tmp_path_factory):
    return Repo(project, tmp_path_factory.mktemp("checkouts"))


@pytest.fixture
def simple(repo):
    """Return a repository whose main has an app that gets all of its twelve rows right."""
    repo.app()
    repo.write("answer.eval.py", EVAL)
    repo.commit("Start")
    return repo
