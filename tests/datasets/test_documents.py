import gzip
import json
import math
import tracemalloc

import pytest
import yaml

from evaldeco.dsl.row import Row

RECORDS = [
    {"ID": 1, "Input": "Café à l’été\nnext", "Expected ": "007"},
    {"ID": 2.0, "Input": [{"role": "user"}], "Expected ": None},
]
ROWS = [Row("Café à l’été\nnext", "007", 1, {}), Row([{"role": "user"}], None, 2, {})]
TEXTS = {
    "a.jsonl": "\n \n".join(json.dumps(each, ensure_ascii=False) for each in RECORDS),
    "lines.json": "\n\n".join(json.dumps(each, ensure_ascii=False) for each in RECORDS),
    "a.json": json.dumps(RECORDS, ensure_ascii=False, indent=1),
    "wrapped.json": json.dumps({"tags": ["x"], "questions": RECORDS}, ensure_ascii=False),
    "a.yaml": yaml.safe_dump(RECORDS, allow_unicode=True),
    "wrapped.yml": yaml.safe_dump({"cases": RECORDS, "checks": [{}]}, allow_unicode=True),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_document_reads_the_same_however_it_was_saved(name, read, save):
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "cp1252"]:
        for end in ["\n", "\r\n"]:
            rows = read(save(name, TEXTS[name].replace("\n", end), encoding))
            assert (rows, [str(row.id) for row in rows]) == (ROWS, ["1", "2"])


@pytest.mark.parametrize("name", [*TEXTS, "a.csv", "a.tsv"])
def test_gzipped_text_reads_as_the_text_does(name, read, refusal, save, tmp_path):
    plain = save(name, TEXTS.get(name, "input\nCafé à l’été\n"), "cp1252")
    packed, file = gzip.compress(plain.read_bytes()), tmp_path / f"{name}.gz"
    file.write_bytes(packed)
    assert read(file) == read(plain) != []
    for damaged in (packed[:-12], plain.read_bytes()):
        file.write_bytes(damaged)
        assert "gz: this is no whole gzip" in refusal(file)
        assert "gz: this is no whole gzip" in refusal(file, encoding="cp1252")


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.yaml", "a.csv"])
def test_an_empty_file_has_no_rows(name, read, save):
    assert read(save(name, "")) == read(save(name, "\n\n")) == []


def test_yaml_keeps_text_that_only_looks_like_a_type(read, save):
    words = ["007", "yes", "NO", "12:30", "2024-01-02", "1_000", "0x1F", "1e3"]
    file = save("a.yaml", f"- input: [{', '.join(words)}]\n  expected: [42, -1.5, true, null]")
    assert read(file)[0][:2] == (words, [42, -1.5, True, None])


def test_yaml_anchors_and_merges(read, save):
    file = save("a.yaml", "base: &b {topic: t}\nrows:\n- {<<: *b, input: a}\n- {<<: *b, input: b}")
    assert [(row.input, row.metadata["topic"]) for row in read(file)] == [("a", "t"), ("b", "t")]


def test_json_lines_as_python_writes_them(read, save):
    record = {"input": "half \ud83d, \u2028", "expected": 10**30, "n": math.nan}
    [row] = read(save("a.jsonl", json.dumps(record)))
    assert row[:2] == (record["input"], 10**30) and math.isnan(row.metadata["n"])


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD = [
    ("a.jsonl", '{"input": 1}\n\n{"input": \n', "a.jsonl:3: this is not valid JSON"),
    ("a.jsonl", '{"input": 1}\n{"q": 1, "a": 2}\n', "a.jsonl:2: no column is called 'input'"),
    ("a.jsonl", '[{"input": 1}, {"input": 2}]', "extension .json."),
    ("a.jsonl", '[\n{"input": 1}\n]', "extension .json."),
    ("a.jsonl", '{"input": ' + "[" * 100_000, "a.jsonl:1: the JSON nests too deeply"),
    ("a.json", '\n{"input": 1}\n{"q": 2}\n', "a.json:3: no column"),
    ("a.json", '{\n"input": 1}\n{"input": 2}\n', "a.json:3: this is not valid JSON"),
    ("a.json", '[\n{"input": [1,\n2]},\n{"q": 1}]', "a.json:4: row 2: no column"),
    ("a.json", '{"a": {"rows": [0]},\n"rows": [\n{"input": 1}\n,\n"x"]}', "a.json:5: row 2: a row"),
    ("a.json", '{"train": [{}], "test": [{}]}', "Keys found: 'train', 'test'."),
    ("a.yaml", "- input: a\n- q: b\n", "a.yaml:2: no column"),
    ("a.yaml", "- input: a\n  input: b\n", "a.yaml:2: the key 'input' appears twice"),
    ("a.yaml", "- input: a\n\texpected: b\n", "a.yaml:2: this is not valid YAML"),
    ("a.yaml", "- input: !!python/name:len ''\n", "a.yaml:1: this is not valid YAML"),
    ("a.yaml", "- " * 100_000, "nests more than 100"),
    ("a.yaml", ALIASES, "aliases stand for more than"),
]


@pytest.mark.parametrize(("name", "text", "message"), BAD, ids=[each[2] for each in BAD])
def test_a_bad_document_names_its_line(name, text, message, refusal, save):
    assert message in refusal(save(name, text))


@pytest.mark.parametrize(
    ("name", "top", "line"), [("a.jsonl", "", '{"input": "%s"}\n'), ("a.csv", "input\n", "%s\n")]
)
def test_line_formats_stream(name, top, line, read, stream, save):
    read(save(name, top + line % "é"))  # Imports are not what is measured.
    file = save(name, top + line % ("é" + "x" * 1000) * 10_000)
    tracemalloc.start()
    try:
        count = sum(1 for _ in stream(file))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 10_000 and peak < file.stat().st_size / 5
