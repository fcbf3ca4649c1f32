"""Images and audio are stored once, tell rows apart, come back whole, and reach a judge."""

import base64
import io
import random
import sqlite3
import wave
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pytest

from evaldeco import evaluate, load_run
from evaldeco.dsl.scorer import ScorerError
from evaldeco.records import values
from evaldeco.records.media import media_in
from evaldeco.records.restoring import Unrestorable, restore
from evaldeco.scorers import judge
from evaldeco.store.history import open_history


def png(seed, size=49_000):
    return b"\x89PNG\r\n\x1a\n" + random.Random(seed).randbytes(size)


def wav():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(256)))
    return file.getvalue()


def stored_contents(project):
    with closing(sqlite3.connect(project.db)) as connection:
        return sorted(content for (content,) in connection.execute("SELECT content FROM media"))


APP = """
    import os
    from pathlib import Path
    from evaldeco import eval_case

    def mirror(picture):
        out = Path("mirrored.png")
        out.write_bytes(picture.read_bytes()[:8] + picture.read_bytes()[:7:-1])
        return {"file": out, "bytes": picture.read_bytes()}

    def mirrored(output):
        if os.environ.get("JUDGE_DOWN"):
            raise ConnectionError
        return output["file"].read_bytes()[8:] == output["bytes"][:7:-1]

    rows = [{"id": name, "input": Path(f"{name}.png")} for name in "abc"]
    eval_case(mirror, data=rows, scorers=[mirrored], concurrency=1)
"""


def test_media_are_stored_once_rescored_as_they_were_and_pruned(project):
    project.write("evals/mirror.eval.py", APP)
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        (project.root / f"{name}.png").write_bytes(png(seed))
    project.cli("run", env={"JUDGE_DOWN": "1"}, exit=None)
    first = project.results()
    media = media_in(first[0]["input"])
    assert (media.path, media.mime, media.size) == ("a.png", "image/png", 49_008)
    assert len(str(first)) < 5000
    assert len(stored_contents(project)) == 4
    with open_history(project.db) as history:
        assert history.media_content(media.digest) == (png(1), "image/png")

    (project.root / "mirrored.png").unlink()
    assert project.json("run", "--resume", "latest", "--json")["score"] == 1
    assert not (project.root / "mirrored.png").exists()
    assert project.json("rescore", "latest", "--json")["score"] == 1
    assert "[a.png, image/png, 49 kB, " in project.cli("export", "--format", "csv").stdout
    assert load_run(db=project.db).evals[0].results[2].output["bytes"] == png(2)

    (project.root / "c.png").write_bytes(png(3))
    project.cli("run")
    same = [
        old["digest"] == new["digest"] for old, new in zip(first, project.results(), strict=True)
    ]
    assert same == [True, True, False]
    assert len(stored_contents(project)) == 6
    project.cli("prune", "--keep", 1)
    kept = stored_contents(project)
    assert (len(kept), png(1) in kept, png(2) in kept) == (4, True, False)


def test_rows_of_bytes_keep_the_ids_of_the_first_release():
    summary = evaluate(
        "echo",
        task=lambda sound: sound,
        data=[{"input": png(1, 10)}],
        scorers={"one": lambda output: 1},
    )
    assert summary.results[0].id == "1b6dda169290d6e3"
    assert summary.results[0].output == png(1, 10)


@pytest.mark.parametrize(
    "value",
    [
        b"GIFT card",
        b"\x00\xff\xfe",
        Path("not there.png"),
        {"$type": "media", "digest": "0" * 32, "mime": "image/png", "size": 1},
        '{"$type":"media","digest":"' + "0" * 32 + '","mime":"image/png","size":1}',
    ],
)
def test_what_only_looks_like_media_is_stored_as_it_is(value):
    stored = values.dump(value)
    assert media_in(msgspec.json.decode(stored)) is None
    assert restore(msgspec.Raw(stored), {}) == value


def test_media_as_the_first_release_stored_them_are_restored(tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(1))
    stored = [
        {"$type": "bytes", "value": base64.b64encode(png(1)).decode()},
        {"$type": f"pathlib.{type(path).__name__}", "value": str(path)},
    ]
    assert restore(msgspec.Raw(msgspec.json.encode(stored)), {}) == [png(1), path]


def test_media_have_a_size_limit_of_their_own(monkeypatch):
    monkeypatch.setattr(values, "MAX_BYTES", 1000)
    monkeypatch.setattr(values, "MAX_MEDIA_BYTES", 60_000)
    assert restore(msgspec.Raw(values.dump([png(1)])), {}) == [png(1)]
    with pytest.raises(Unrestorable, match=r"content of \[image/png, 49 kB.* was not stored"):
        restore(msgspec.Raw(values.dump([png(1), png(2)])), {})


@dataclass
class Slide:
    picture: Path
    speech: bytes


@pytest.mark.parametrize("include", [None, ["input", "output"], ["speech", "output", "input"]])
def test_a_judge_is_sent_images_and_sounds_in_their_places(tmp_path, include):
    def model(messages):
        asked.append(messages[1]["content"])
        return '{"rationale": "", "verdict": "pass"}'

    asked, url = [], "data:image/png;base64," + base64.b64encode(png(1)).decode()
    (tmp_path / "slide.PNG").write_bytes(png(1))
    scorer = judge("Alike?", model=model, **({"include": include} if include else {}))
    assert scorer(output=Slide(tmp_path / "slide.PNG", wav()), input=[url]).score == 1

    [parts] = asked
    assert [each["image_url"]["url"] for each in parts if "image_url" in each] == [url, url]
    [sound] = [each["input_audio"] for each in parts if "input_audio" in each]
    assert (base64.b64decode(sound["data"]), sound["format"]) == (wav(), "wav")
    texts = [each["text"] for each in parts if "text" in each]
    assert len("".join(texts)) < 250
    assert any(text.endswith('"picture": "') for text in texts)


@pytest.mark.parametrize(
    ("output", "problem"), [(Path("gone.png"), "not there"), ([b"%PDF\xff"], "known format")]
)
def test_a_judge_gives_no_verdict_on_what_it_cannot_see(output, problem):
    with pytest.raises(ScorerError, match=problem):
        judge("Good?", model=lambda messages: pytest.fail("asked"))(output=output)


def test_a_metric_of_ones_own_gets_media_outputs_of_both_runs(project):
    project.write(
        "draw.eval.py",
        """
        import os
        from evaldeco import eval_case

        def mean_shade(outputs):
            return sum(each["picture"][-1] for each in outputs) / len(outputs) / 255

        @eval_case(data=[(1, 1)], scorers={"drawn": lambda output: True}, metrics=[mean_shade])
        def draw(n):
            return {"picture": b"\\x89PNG\\r\\n\\x1a\\n" + bytes([n, int(os.environ["SHADE"])])}
        """,
    )
    project.cli("run", "--note", "light", env={"SHADE": "255"})
    project.cli("export", "--format", "baseline", "--output", "light.json")
    project.cli("run", "--against", "light.json", env={"SHADE": "255"})
    diff = project.json("run", "--against", "light", "--json", env={"SHADE": "51"}, exit=1)["diff"]
    assert diff["evals"][0]["metrics"]["mean_shade"]["delta"] == pytest.approx(-0.8)
    assert project.json("diff", "light", exit=1) == diff
