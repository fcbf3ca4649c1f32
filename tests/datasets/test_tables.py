import csv
import datetime
import io
import sys

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaldeco import dataset
from evaldeco.dsl.row import MISSING, Row

HEADER = ["id", "input", "expected"]
BODY = [
    ["1", "Café, s’il vous plaît; merci", "007"],
    ["2", 'two\n"lines"', "yes"],
    ["3", "x", "42"],
]
ROWS = [Row(input, expected, id, {}) for id, input, expected in BODY]

LAYOUTS = {
    "plain": [HEADER, *BODY],
    "title": [["Input"], [], HEADER, *BODY],
    "padded title": [["Report, final", "", ""], ["", "", ""], HEADER, *BODY],
    "export details": [["Exported by", "Ann"], ["Rows", "3"], HEADER, *BODY],
    "group names": [["Keys", "Texts", "Answers"], HEADER, *BODY],
    "blank rows": [[], HEADER, BODY[0], [], ["  "], *BODY[1:], ["", "", ""]],
    "other case": [[" ID", "Input ", "EXPECTED"], *BODY],
    "reversed": [row[::-1] for row in (HEADER, *BODY)],
    "empty columns": [["", *row, ""] for row in (HEADER, *BODY)],
}


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "rows.xlsx")
        return tmp_path / "rows.xlsx"

    return workbook


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_reads_the_same_however_it_was_saved(layout, read, save, workbook):
    assert read(workbook(Data=LAYOUTS[layout])) == ROWS
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "cp1252"]:
        for name, separator in [("a.csv", ","), ("a.CSV", ";"), ("a.csv", "\t"), ("a.tsv", "\t")]:
            for end in ["\n", "\r\n"]:
                text = as_csv(LAYOUTS[layout], delimiter=separator, lineterminator=end)
                assert read(save(name, text, encoding)) == ROWS


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.text(), st.text().map("={}".format)), min_size=1), st.sampled_from(",;\t")
)
def test_any_text_survives(read, save, pairs, separator):
    file = save("a.csv", as_csv([("input", "expected"), *pairs], delimiter=separator))
    assert [row[:2] for row in read(file)] == pairs


@pytest.mark.parametrize(
    "text",
    ['input, expected\n"a, b", c\n', "sep=;\ninput;expected\na, b;c", 'input,expected\r"a, b",c\r'],
)
def test_typed_by_hand_or_by_old_programs(text, read, save):
    assert read(save("a.csv", text)) == [Row("a, b", "c", None, {})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('input,expected\n"a\nb",c\nHello, world,x\n', "a.csv:4: this row has too many cells: 3"),
        ("Title\n\ninput,expected,\nHello, world,x\n", "a.csv:4: this row has too many cells: 3"),
        ("input,expected\nHello, world,\n", "a.csv:2: this row has too many cells"),
        ("input\nplain\nHello, world\n", "a.csv:3: this row has too many cells"),
        ("input,expected\na,b\ncut sho", "a.csv:3: this row has too few cells"),
        ('input,expected\na,b\n"open,c\nd,e\n', "a.csv:3: the quotes in this row do not pair up"),
        ("```csv\ninput\na\n```\n", "a.csv:1: delete the Markdown fence"),
        ("input,input\na,b\n", "a.csv:1: more than one column is called 'input'"),
        ("Input,INPUT\na,b\n", "could be any of the columns 'Input', 'INPUT'"),
        ("Title\nq;a\nx, y;z\nu;v\n", "Columns found: 'q', 'a'."),
        ("q,a\nx,y\nwhat,input\nu,v\n", "Columns found: 'q', 'a'."),
        ("id,input,expected\n1,a,b\nTotal,,\n", "a.csv:3: this row has neither an input nor"),
        ("\n" * 60 + "input\na\n", "the first 50 lines are blank"),
    ],
)
def test_a_bad_table_names_its_line(text, message, refusal, save):
    assert message in refusal(save("a.csv", text))


def test_blank_cells(read, save):
    file = save("a.csv", "id,input,expected,note\n,a, ,\n 7 ,,empty,\n")
    assert read(file) == [
        Row("a", MISSING, None, {"note": ""}),
        Row("", "empty", "7", {"note": ""}),
    ]


def test_a_long_cell(read, save):
    assert len(read(save("a.csv", "input\n" + "x" * 500_000))[0].input) == 500_000


def test_the_header_is_found_for_a_map_that_makes_the_columns(read, save):
    file = save("a.csv", "Title\n\nQ;A\nx, y;z\nu;v\n")
    rows = read(dataset(file).map(lambda row: (row["q"], row["a"])))
    assert [row[:2] for row in rows] == [("x, y", "z"), ("u", "v")]


@pytest.mark.parametrize("text", ["½", "→", "©", "😀😀😀", "∑∫≠", "\x1b[31mé", "Ã©"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_short_unicode_is_not_taken_for_cp1252(text, encoding, read, save):
    assert read(save("a.csv", f"a,b\n{text},1\n", encoding), input="a")[0].input == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("shift", ["", "x"])
def test_accents_far_into_a_file(encoding, shift, read, save):
    inputs = ["plain text" * 20] * 400 + [shift + "Café crème à l’été " * 10] * 800
    rows = read(save("a.csv", "\n".join(["input", *inputs]), encoding))
    assert [row.input for row in rows] == inputs


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Dziękuję", "cp1250"),
        ("Děkuji za vaši odpověď", "cp1250"),
        ("Привет мир", "cp1251"),
        ("Günaydın", "cp1254"),
        ("こんにちは", "cp932"),
        *((word, "cp1252") for word in ("naïve", "città", "5 µg", "it’s", "São Paulo")),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 8000])
def test_a_spreadsheet_s_own_encoding_is_found(text, encoding, plain_rows, stream, save):
    file = save(
        "a.csv", "input\n" + "What is the capital of France?\n" * plain_rows + text, encoding
    )
    assert [row.input for row in stream(file)][-1] == text


def test_an_encoding_may_be_named(read, refusal, save):
    unclear = save("b.csv", "input\n荷物はどこですか\nありがとう\n返品したい\n", "cp932")
    assert "cannot tell this file's encoding" in refusal(unclear)
    file = save("a.csv", "input,expected\nПривет мир,да\n", "cp1251")
    assert "a.csv:2: this line is not valid utf-8" in refusal(file, encoding="utf-8")
    assert "no encoding 'klingon'" in refusal(file, encoding="klingon")
    assert read(file, encoding="cp1251")[0].input == "Привет мир"


def test_workbook_cells_read_as_their_csv_would(read, workbook):
    cells = [42.0, 0.1 + 0.2, True, datetime.date(2024, 1, 2), "#N/A", "007", 12345678901234]
    rows = read(workbook(Data=[["id", "input"], *enumerate(cells)]))
    texts = ["42", "0.3", "TRUE", "2024-01-02", "#N/A", "007", "12345678901234"]
    assert [(row.id, row.input) for row in rows] == [(str(n), t) for n, t in enumerate(texts)]


def test_the_sheet_is_the_one_with_the_columns(read, refusal, workbook):
    table = LAYOUTS["plain"]
    assert read(workbook(Notes=[["Read me"]], Empty=[], Data=table)) == ROWS
    both = workbook(Old=table[:2], New=table)
    assert "several sheets" in refusal(both)
    assert read(both, sheet="new") == ROWS
    assert "Sheets found: 'Old', 'New'" in refusal(both, sheet="Newest")
    assert "sheet 'Data', row 3: this row has too many" in refusal(
        workbook(Data=[[], HEADER, [1, 2, 3, 4]])
    )


def test_a_cell_merged_down_belongs_to_each_row(read, workbook):
    file = workbook(Data=[["Title"], ["input", "expected"], ["a", "x"], [None, "y"], ["b", "z"]])
    book = openpyxl.load_workbook(file)
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("A3:A4")
    book.save(file)
    assert [row[:2] for row in read(file)] == [("a", "x"), ("a", "y"), ("b", "z")]


def test_a_file_that_is_no_workbook(refusal, save):
    assert "a.xlsx: this is not a workbook" in refusal(save("a.xlsx", "input\na\n"))


@pytest.mark.parametrize(("module", "extra"), [("python_calamine", "xlsx"), ("yaml", "yaml")])
def test_a_missing_extra_is_named(module, extra, monkeypatch, refusal, save):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"evaldeco[{extra}]" in refusal(save(f"a.{extra}", ""))


@pytest.mark.parametrize("rows", [BODY, [[], *BODY], LAYOUTS["other case"]])
def test_columns_stand_in_for_a_header(rows, read, save, workbook):
    assert read(workbook(Data=rows, Empty=[]), columns=HEADER) == ROWS
    for separator in ",;\t":
        assert read(save("a.csv", as_csv(rows, delimiter=separator)), columns=HEADER) == ROWS


def test_columns_must_fit_a_table(refusal, save):
    file = save("a.csv", "a,b,c\n")
    assert "header with columns=[...]" in refusal(save("b.csv", "a,b\nc,d\n"))
    assert "a.csv:1: this row has too many" in refusal(file, columns=["input"])
    assert "a.csv:1: this row has too few" in refusal(file, columns=[*HEADER, "topic"])
    assert "different column names" in refusal(file, columns=["input", "input"])
    assert "is for a CSV" in refusal(save("a.jsonl", "{}"), columns=HEADER)


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["1.0", "", "20.0"], ["1", None, "20"]),
        (["1.0", "1.1"], ["1.0", "1.1"]),
        (["1.0", "1"], ["1.0", "1"]),
    ],
)
def test_ids_that_pandas_saved_as_floats_are_whole_again(cells, ids, read, save):
    file = save("a.csv", as_csv([["id", "input"], *([cell, "x"] for cell in cells)]))
    assert [row.id for row in read(file)] == ids
