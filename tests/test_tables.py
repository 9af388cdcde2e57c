import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from voxlight.data.errors import InputError
from voxlight.io.events import read_events
from voxlight.io.tables import read_numbers, read_table, review_labels

CLEAN = "onset\tduration\ttrial_type\n12.5\t0.5\tscrambled pix\n1200\t2\tNone\n1300\t2\tNA\n1400.25\t1\tn/a\n"
SAVED_AS = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(".", ","),
    "quoted decimal commas": '"' + CLEAN.replace(".", ",").replace("\t", '","').replace("\n", '"\n"')[:-1],
    "spaces": CLEAN.replace("\t", "   ").replace("scrambled pix", '"scrambled pix"'),
    "padding": CLEAN.replace("\t", " \t "),
    "letter case": CLEAN.replace("onset", "Onset (s)").replace("trial_type", "Trial Type"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\t\t\n\n"),
    "title": "Faces, houses; run 1\nSubject\t01\t\n\n" + CLEAN,
    "header repeated": CLEAN.replace("1300", "onset\tduration\ttrial_type\n1300"),
    "row numbers from R": "".join(f"{i}\t" * bool(i) + row for i, row in enumerate(CLEAN.splitlines(True))),
    "index from pandas": "".join(f"{i or ''}\t{row}" for i, row in enumerate(CLEAN.splitlines(True))),
    "fenced": f"```tsv\n{CLEAN}```\n",
    "empty cell": CLEAN.replace("n/a", ""),
}


def saved(folder, content):
    path = folder / "table.tsv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(tmp_path, form):
    table = read_table(saved(tmp_path, SAVED_AS[form]), "events")
    assert list(table) == ["onset", "duration", "trial_type"]
    assert table.onset.tolist() == [12.5, 1200, 1300, 1400.25]
    assert table.duration.tolist() == [0.5, 2, 2, 1]
    assert table.trial_type.fillna("missing").tolist() == ["scrambled pix", "None", "NA", "missing"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("condition\nleft hand\nright, fast\n", {"condition": ["left hand", "right, fast"]}),
        ("My study\ncondition\na\nb\n", {"condition": ["a", "b"]}),
        ("Trial Type\nleft hand\nright hand\n", {"trial_type": ["left hand", "right hand"]}),
        ("action\tchunk\nrun\t1\nwalk\t1\n", {"action": ["run", "walk"], "chunk": [1, 1]}),
        ("action\tchunk\nwalk\t1\nrun\t1\nrun\t2\n", {"action": ["walk", "run", "run"], "chunk": [1, 1, 2]}),
        ("Title\nlabels chunks\na 0\nb 1\n", {"labels": ["a", "b"], "chunks": [0, 1]}),
        ("condition\ncaf\u00e9\ncafe\u0301\n", {"condition": ["caf\u00e9"] * 2}),
        ("subject,run\n01,01\n10,02\n", {"subject": ["01", "10"], "run": [1, 2]}),
    ],
)
def test_columns_and_codes(tmp_path, content, expected):
    assert read_table(saved(tmp_path, content), "samples").to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "0 bytes"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("None", "é").encode("latin-1"), "UTF-8"),
        (CLEAN.partition("\n")[2], "no header"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.replace("\t", ",").replace(".", ","), "decimal commas"),
        (CLEAN.replace("None", '"None'), "quotation mark"),
        (CLEAN.replace("duration", "onset"), "more than one column"),
        ("onset\tduration\ttrial_type\n1,200\t1\ta\n", r"row 1 .* '1,200'.*thousands"),
        ("onset\tduration\ttrial_type\n1.200\t0,5\ta\n", r"row 1 .* '1.200'.*thousands"),
        (CLEAN.replace("1300", "n/a"), "onset in row 3 .* missing"),
        (CLEAN.replace("0.5", "-1"), "duration in row 1 .* '-1'"),
        (CLEAN + "12.5\t0.5\tscrambled pix\n", "same onset and label"),
        (CLEAN.replace("trial_type", "stimulus"), "no column 'trial_type'.*'stimulus'.*label="),
        (CLEAN.replace("onset", "onsets"), "Did you mean 'onsets'"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, content, message):
    path = saved(tmp_path, content)
    with pytest.raises(InputError, match=message) as error:
        read_events(path, str(path), "trial_type")
    assert str(path) in str(error.value)


@given(
    rows=st.lists(
        st.tuples(st.integers(-999, 99999), st.sampled_from(["a b", "x,y", "p;q", "None", 'say "a"', "run"])),
        min_size=1,
    ),
    separator=st.sampled_from("\t,;|"),
    decimal=st.sampled_from(".,"),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, rows, separator, decimal):
    table = pd.DataFrame({"onset": [row[0] / 4 for row in rows], "condition": [row[1] for row in rows]})
    path = tmp_path_factory.mktemp("table") / "table.csv"
    table.to_csv(path, sep=separator, decimal=decimal, index=False)
    assert read_table(path, "samples").to_dict("list") == table.to_dict("list")


def test_labels_spelt_almost_alike_are_reported():
    notes = review_labels(pd.Series(["face", "Face", "house", "None", "NA", "Rest", np.nan]))
    assert [note.text.split("'")[1] for note in notes] == ["Face", "Rest"]


def workbook(folder, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book, folder / "table.xlsx"


def test_a_workbook_with_a_title_notes_and_merged_cells(tmp_path):
    rows = [["Faces"], [], ["Onset (s)", "Run", "condition"], [1.125, 1, "None"], ["2.5", None, "n/a"], [1200, 2, 7]]
    book, path = workbook(tmp_path, notes=[["Simulated"]], data=rows)
    book["data"].merge_cells("B4:B5")
    book.save(path)
    table = read_table(path, "events").fillna("missing")
    assert table.to_dict("list") == {
        "onset": [1.125, 2.5, 1200],
        "run": [1, 1, 2],
        "condition": ["None", "missing", "7"],
    }


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"one": [["run"], [1]], "two": [["run"], [2]]}, "several sheets.*'one', 'two'"),
        ({"one": [["run", "x"], [1, "=A2+1"]]}, "B2.*never computed"),
        ({"one": [["run", "x"], [1, "#DIV/0!"]]}, "B2.*#DIV/0!"),
    ],
)
def test_a_doubtful_workbook_is_refused(tmp_path, sheets, message):
    book, path = workbook(tmp_path, **sheets)
    book.save(path)
    with pytest.raises(InputError, match=message):
        read_table(path, "samples")


@pytest.mark.parametrize(
    "content",
    ["  1.5e0  -2 \n 3  4.25\n", "# a comment\n1.5,-2\n\n3, 4.25", "1,5\t-2\r\n3\t4,25\r\n", "1,5;-2\n3;4,25\n"],
)
def test_bare_numbers(tmp_path, content):
    assert read_numbers(saved(tmp_path, content), "motion").to_dict("list") == {"1": [1.5, 3], "2": [-2, 4.25]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,5\n1,25\n", "one number or two"),
        ("1 2\n3\n", "Line 2.*1 values"),
        ("1 2\n3 x\n", "Line 2.*'x'"),
        ("1,200 2 1\n30 2 1\n", "Line 1.*'1,200'"),
    ],
)
def test_doubtful_bare_numbers_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_numbers(saved(tmp_path, content), "motion")


ODD_ENDS = {
    "none": "",
    "a code": "9.5\t007\ta\n",
    "a code after a gap": "9.5\tn/a\ta\n9.75\t007\ta\n",
    "words that pandas reads": "inf\t3\tNA\n",
    "a short row": "9.5\t3\n",
    "empty cells": "\t\t\n",
    "a repeated header": "time\tunit\tlabel\n9.5\t3\ta\n",
    "a decimal comma": "9,5\t3\ta\n",
    "a minus sign": "−9.5\t3\ta\n",
    "a line break in a cell": '9.5\t3\t"a\nb"\n',
    "padding": " 9.5 \t 3 \t a \n",
}


@pytest.mark.parametrize("label", ["a", "TRUE"])
@pytest.mark.parametrize("end", ODD_ENDS)
def test_a_long_table_is_read_as_a_short_one_is(tmp_path, end, label):
    def read(repeats):
        text = "Simulated\n\ntime\tunit\tlabel\n" + f"1.25\t12\t{label}\n" * repeats + ODD_ENDS[end]
        return read_table(saved(tmp_path, text), "spikes").iloc[repeats - 3 :].reset_index(drop=True)

    pd.testing.assert_frame_equal(read(300), read(3))
    assert read(300).label[0] == label


@pytest.mark.parametrize(
    ("end", "message"), [("1.5\ta\tb\n", "Line 302 .* 3 cells"), ('1.5\t"a\n2.5\t"b\n', "quotation mark")]
)
def test_a_fault_at_the_end_of_a_long_table_is_named(tmp_path, end, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, "time\tlabel\n" + "1.25\ta\n" * 300 + end), "spikes")


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:10] + b"\xff" * 30 + data[40:]])
def test_a_damaged_gzipped_table_is_refused(tmp_path, damage):
    (path := tmp_path / "events.tsv.gz").write_bytes(damage(gzip.compress(CLEAN.encode())))
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path, "events")
