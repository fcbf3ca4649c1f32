"""A scorer's fingerprint changes with its code and constants, and with nothing else."""

import json
import subprocess
import sys

import pytest

from evaldeco.records.fingerprints import fingerprints_differ

HELPERS = """
import os, time
LIMIT = 10 #limit
STARTED = time.ctime() + str(time.time())

def clip(text):
    return text[:LIMIT].strip() #clip

def app(text):
    return text #app
"""

SCORERS = """
import dataclasses, enum, functools, json, logging, os, re, threading, time, uuid
from pathlib import Path
from evaldeco import cached, scorer
from evaldeco.provenance.fingerprint import fingerprint
from evaldeco.scorers import judge, numeric
import helpers
from helpers import *

HERE = Path(__file__).parent
KEY, SEEN, client = os.environ["MY_API_KEY"], [], None

def get_rubric():
    return (HERE / "rubric.txt").read_text()

RUBRIC = get_rubric()
with open(HERE / "aliases.json") as file:
    ALIASES = json.load(file)

class Grade(enum.Enum):
    GOOD = 1 #grade

def plain(output):
    global client
    client = client or threading.Lock()
    SEEN.append(f"{output} at {time.time()}")
    logging.getLogger("x").debug(f"{helpers.STARTED!r:>{8}} é", b"", 1.5, None)
    return Grade.GOOD.value and KEY and helpers.clip(output)

def late(output):
    from lazy import clip
    return clip(output)

class Counter:
    def __init__(self, bar, folder, api_key, url):
        self.bar, self.folder, self.api_key, self.url = bar, folder, api_key, url
        self.id = uuid.uuid4().hex
        self.calls = 0
        self.history = []

    def __call__(self, output):
        self.calls += 1
        self.last = output
        self.history.append(output)
        return len(output) > self.bar

@dataclasses.dataclass
class Record:
    words: set
    calls: int = 0
    id: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    @functools.cached_property
    def pattern(self):
        return "|".join(self.words)

    def score(self, output):
        self.calls += 1
        return self.pattern in output

def factory(pattern):
    compiled = re.compile(pattern)
    started = time.time()
    memo = {}
    weight = 1 #weight
    def score(output):
        memo[output] = started
        return weight * bool(compiled.match(output))
    return score

def load_settings():
    return {"where": os.environ["WHERE"], "rubric": (HERE / "rubric.txt").read_text()}

def connect():
    global SESSION
    SESSION = uuid.uuid4().hex

SETTINGS = load_settings()
connect()

def with_options(output, options):
    return options["bar"]

task, inline = lambda text: text + "app", lambda output: output == "inline"
scorers = {
    "plain": cached(pure=True)(plain),
    "late": late,
    "starred": lambda output: STARTED and LIMIT,
    "settings": lambda output: SETTINGS and SESSION,
    "rubric": lambda output: RUBRIC in output,
    "aliases": lambda output: ALIASES["n"],
    "object": Counter(3, HERE / "data", KEY, f"http://127.0.0.1:{os.getpid()}/v1"),
    "method": Record({"a", "b", "words"}).score,
    "closure": factory("pattern"),
    "partial": functools.partial(with_options, options={"bar": [0.25], "root": str(HERE)}),
    "inline": inline,
    "numeric": numeric(tolerance=0.5),
    "judge": judge("Is it kind?", model="m", api_key=KEY, base_url="http://127.0.0.1:1"),
}
before = {name: fingerprint(each) for name, each in scorers.items()}
for name in scorers.keys() - {"numeric", "judge"}:
    scorers[name]("some output")
assert before == {name: fingerprint(each) for name, each in scorers.items()}
print(json.dumps(before))
"""

FILES = {
    "scorers.py": SCORERS,
    "helpers.py": HELPERS,
    "lazy.py": HELPERS.replace("#", "#lazy "),
    "rubric.txt": "Be brief.",
    "aliases.json": '{"n": 7}',
}


def fingerprints(folder, edits=()):
    folder.mkdir()
    for name, text in FILES.items():
        for old, new in edits:
            text = text.replace(old, new)
        (folder / name).write_text(text, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MY_API_KEY", f"{folder.name}-0123456789abcdef")
        patch.setenv("WHERE", folder.name)
        return json.loads(subprocess.check_output([sys.executable, folder / "scorers.py"]))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return fingerprints(tmp_path_factory.mktemp("checkout") / "first")


def test_another_process_checkout_key_or_app_leaves_every_fingerprint_alone(original, tmp_path):
    edits = [("text #app", "text * 2"), ("text #lazy app", "2"), ('+ "app"', '+ "new app"')]
    assert fingerprints(tmp_path / "second", [*edits, ("\nclass", "\n# Note.\nclass")]) == original


@pytest.mark.parametrize(
    "edits",
    [
        {
            **dict.fromkeys(["plain", "starred"], ("10 #limit", "11")),
            "late": ("10 #lazy limit", "11"),
        },
        {"plain": (".strip() #clip", ""), "object": ("> self.bar", ">= self.bar")},
        {"plain": ("1 #grade", "2"), "closure": ("1 #weight", "2")},
        {
            "rubric": ("Be brief.", "Be kind."),
            "aliases": ('"n": 7', '"n": 8'),
            "object": ("Counter(3", "Counter(4"),
            "method": ('"words"}', '"others"}'),
            "closure": ('"pattern")', '"other")'),
            "partial": ("0.25", "0.26"),
            "inline": ('== "inline"', '!= "inline"'),
            "numeric": ("0.5", "0.6"),
            "judge": ("Is it kind?", "Is it true?"),
        },
    ],
)
def test_an_edit_to_code_or_a_constant_changes_that_scorer_alone(original, tmp_path, edits):
    edited = fingerprints(tmp_path / "edited", edits.values())
    assert {name for name in original if fingerprints_differ(original[name], edited[name])} == {
        *edits
    }


def test_a_fingerprint_is_the_same_on_every_python(original):
    """Baselines hold these, and CI seldom has the Python that exported them."""
    pinned = [
        "2:cdc8b04f16f3ec2e",
        "2:3fb860fbaf1acb2e",
        "2:bd5d0b74b14dec50",
        "2:3aad7018ec3705bb",
    ]
    assert [original[name] for name in ("plain", "object", "method", "closure")] == pinned


def test_a_fingerprint_of_another_method_is_unknown_and_not_changed():
    assert fingerprints_differ("2:aa", "2:bb") and fingerprints_differ("aa", "bb")
    assert not any(fingerprints_differ(old, "2:bb") for old in ("aa", "", "3:aa", "2:bb"))
