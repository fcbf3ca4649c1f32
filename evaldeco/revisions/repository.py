"""Read a git repository's history and files. Nothing here writes to the repository."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from evaldeco.errors import EvaldecoError

# Inside a hook these name the outer repository, and would follow git into a submodule.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# Each of these would have a private index leave files in the repository, or run its programs.
_PLAIN_INDEX = (
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    f"core.hooksPath={os.devnull}",
)
_SUBMODULE_MODE = "160000"


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    author: str
    subject: str

    @property
    def short_id(self) -> str:
        return self.id[:10]


class Line(NamedTuple):
    """A line is a chain of commits to search, from the oldest to the newest."""

    commits: list[Commit]
    fork: Commit | None
    """Where the last commit does not descend from the first, this is where it branched off."""


class Repository(NamedTuple):
    top: Path
    """The working tree has this top folder."""

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        return cls(Path(cls(folder)._git("rev-parse", "--show-toplevel").rstrip("\n")).resolve())

    def commit(self, name: str) -> Commit:
        return self._commits("--max-count=1", name)[0]

    def line_between(self, start: Commit, end: Commit) -> Line:
        """Return the commits from `start` to `end`, following each merge's first parent."""
        span = f"{start.id}..{end.id}"
        own = self._commits("--first-parent", "--reverse", span)
        descendants = set(self._git("rev-list", "--ancestry-path", span, "--").split())
        if descendants or start == end:
            return Line([start, *(each for each in own if each.id in descendants)], fork=None)
        if own and not own[0].parents:
            ends = f"{start.short_id} and {end.short_id}"
            if self._git("rev-parse", "--is-shallow-repository").strip() == "true":
                raise EvaldecoError(
                    f"This clone is shallow, and lacks the history between {ends}. "
                    "Get it with `git fetch --unshallow`."
                )
            raise EvaldecoError(f"{ends} have no history in common.")
        fork = self.commit(own[0].parents[0]) if own else end
        return Line([start, fork, *own], fork)

    def write_files(self, commit: str, folder: Path, index: Path) -> dict[str, str]:
        """Write a commit's files into a folder, and return its submodules' commits by path."""
        options = [word for option in _PLAIN_INDEX for word in ("-c", option)]
        prefix = f"--prefix={folder.as_posix()}/"
        self._git(*options, "read-tree", "--no-recurse-submodules", commit, index=index)
        self._git(*options, "checkout-index", "--all", prefix, index=index)
        entries = self._git("ls-tree", "-rz", commit).split("\0")
        modules = (each.split("\t", 1) for each in entries if each.startswith(_SUBMODULE_MODE))
        return {path: facts.split()[2] for facts, path in modules}

    def _commits(self, *arguments: str) -> list[Commit]:
        layout = ["-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H%n%P%n%aN <%aE>%n%s"]
        records = self._git("log", *layout, *arguments, "--").split("\0")[:-1]
        fields = (os.fsencode(each).decode(errors="replace").split("\n", 3) for each in records)
        return [Commit(id, tuple(parents.split()), *rest) for id, parents, *rest in fields]

    def _git(self, *arguments: str, index: Path | None = None) -> str:
        environment = {k: v for k, v in os.environ.items() if k not in _LOCATING_VARIABLES}
        if index:
            environment["GIT_INDEX_FILE"] = str(index)
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self.top, env=environment, capture_output=True, check=False
            )
        except OSError as error:
            raise EvaldecoError(f"Cannot run git: {error.strerror}.") from error
        if done.returncode:
            raise EvaldecoError(f"git, in {self.top}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)
