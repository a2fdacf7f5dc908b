"""Workbooks from openpyxl and XlsxWriter."""

import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from support import alone, as_csv, attempt, failure, parse_csv

NUMBER_FORMATS = {date: "yyyy-mm-dd", datetime: "dd/mm/yyyy hh:mm", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def by_openpyxl(path, sheets, hidden=(), corner=(0, 0), from_1904=False):
    book = openpyxl.Workbook()
    book.remove(book.active)
    if from_1904:
        book.epoch = CALENDAR_MAC_1904
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for y, row in enumerate(rows, corner[0] + 1):
            for x, value in enumerate(row, corner[1] + 1):
                sheet.cell(y, x, value)
    book.active = len(sheets) - 1
    book.save(path)
    return path


def by_xlsxwriter(path, sheets, hidden=(), corner=(0, 0), from_1904=False):
    with xlsxwriter.Workbook(path, {"date_1904": from_1904}) as book:
        styles = {kind: book.add_format({"num_format": code}) for kind, code in NUMBER_FORMATS.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for y, row in enumerate(rows, corner[0]):
                for x, value in enumerate(row, corner[1]):
                    sheet.write(y, x, value, styles.get(type(value)))
        sheet.activate()
    return path


each_writer = pytest.mark.parametrize("write", [by_openpyxl, by_xlsxwriter])
TABLE = [["id", "name"], ["1", "Ann"], ["2", "Bo"]]
CELLS = [
    (7, "7"),
    (7.0, "7"),
    (-0.25, "-0.25"),
    (123456789012345, "123456789012345"),
    (True, "TRUE"),
    (False, "FALSE"),
    (None, ""),
    ("007", "007"),
    (' <a & "b">,\n名前 ', ' <a & "b">,\n名前 '),
    (date(2024, 2, 29), "2024-02-29"),
    (date(9999, 12, 31), "9999-12-31"),
    (datetime(2024, 2, 29, 23, 59, 59), "2024-02-29T23:59:59"),
    (datetime(1999, 12, 31, 1, 2, 3, 500_000), "1999-12-31T01:02:03.500"),
    (datetime(2024, 3, 1), "2024-03-01T00:00:00"),
    (time(13, 14, 15), "13:14:15"),
    (timedelta(hours=30, minutes=5), "30:05:00"),
]


@each_writer
@pytest.mark.parametrize("from_1904", [False, True])
def test_cells(write, tmp_path, from_1904):
    rows = [["id", "value"], *([n, value] for n, (value, _) in enumerate(CELLS))]
    path = write(tmp_path / "book.xlsx", {"Data": rows}, from_1904=from_1904)
    assert as_csv(*alone(path, "id"))[1:] == [[str(n), text] for n, (_, text) in enumerate(CELLS)]


@pytest.mark.parametrize("inline_strings", [False, True])
def test_formulas_and_rich_text(tmp_path, inline_strings):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"constant_memory": inline_strings}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "text", "truth", "error", "rich", "control"])
        for x, (formula, value) in enumerate(
            [("=1+1", 2), ('="a"&"b"', "ab"), ("=1=1", True), ("=1/0", "#DIV/0!")]
        ):
            sheet.write_formula(1, x, formula, None, value)
        sheet.write_rich_string(1, 4, "half ", book.add_format({"bold": True}), "bold")
        sheet.write_string(1, 5, "a\r\nb _x000D_")
    assert as_csv(*alone(path, "id"))[1:] == [["2", "ab", "TRUE", "#DIV/0!", "half bold", "a\r\nb _x000D_"]]


@pytest.mark.parametrize(
    ("rows", "corner", "cell"),
    [
        ([["id", "sum"], [1, 2], [2, "=1+1"], [3, "=1+2"]], (0, 0), "B3"),
        ([["id", "name"], ["=0+1", "Ann"]], (3, 26), "AA5"),
        ([["id", '="sum"', "name"], [1, 2, "Ann"]], (0, 0), "B1"),
        ([["id", "name"], [1, "Ann", "=1+1"]], (0, 0), "C2"),
        ([['="id"'], ["=1"]], (0, 0), "A1"),
    ],
)
def test_formula_with_no_saved_value(tmp_path, rows, corner, cell):
    path = by_openpyxl(tmp_path / "book.xlsx", {"Data": rows}, corner=corner)
    assert f"cell {cell} of sheet" in failure(*alone(path, "id"))


def test_formula_with_no_saved_value_that_is_not_used(tmp_path):
    rows = [["Two\nlines", "=TODAY()"], ["id", "name", "sum"], [1, "Ann", "=1+1"]]
    path = by_openpyxl(tmp_path / "book.xlsx", {"Data": rows})
    assert as_csv(*alone(path, "id"), "--select", "id,name") == [["id", "name"], ["1", "Ann"]]


def test_formula_whose_saved_value_is_the_empty_string(tmp_path):
    draft = by_openpyxl(tmp_path / "draft.xlsx", {"Data": [["id", "note"], [1, '=""']]})
    path = tmp_path / "book.xlsx"
    # Excel marks a formula's text result with t="str". Neither library writes that for an empty result.
    with zipfile.ZipFile(draft) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'<c r="B2">', b'<c r="B2" t="str">'))
    assert as_csv(*alone(path, "id")) == [["id", "note"], ["1", ""]]


def with_merged_cells(path, rows, ranges):
    book = openpyxl.load_workbook(by_openpyxl(path, {"Data": rows}))
    for cells in ranges:
        book["Data"].merge_cells(cells)
    book.save(path)
    return path


def test_merged_cells(tmp_path):
    rows = [["id", "a", "b"], ["x", 1, 2], [None, "wide"], ["y", "block"], ["z"], ["last", 3, 4]]
    path = with_merged_cells(tmp_path / "book.xlsx", rows, ["A2:A3", "B3:C3", "B4:E5", "A6:A7"])
    assert as_csv(*alone(path, "id"))[1:] == [
        ["x", "1", "2"],
        ["x", "wide", "wide"],
        ["y", "block", "block"],
        ["z", "block", "block"],
        ["last", "3", "4"],
        ["last", "", ""],
    ]


def test_group_headings_above_the_header(tmp_path):
    table = [["id", "name", "pay"], ["1", "Ann", "5"]]
    path = with_merged_cells(tmp_path / "book.xlsx", [["Person", None, "Money"], *table], ["A1:B1"])
    assert as_csv(*alone(path, "id")) == table


@pytest.mark.parametrize("title", ["A1:B1", "A1:F2"])
def test_merged_title_is_not_the_header(tmp_path, title):
    path = with_merged_cells(tmp_path / "book.xlsx", [["Staff list"], [], *TABLE], [title])
    assert as_csv(*alone(path, "id")) == TABLE
    assert "--on id" in failure(path, path, status=2)


@each_writer
@pytest.mark.parametrize("corner", [(0, 0), (4, 2)])
def test_title_rows(write, tmp_path, corner):
    path = write(tmp_path / "book.xlsx", {"Data": [["Staff list"], [], *TABLE]}, corner=corner)
    done = attempt(*alone(path, "id"))
    assert parse_csv(done.stdout.decode()) == TABLE
    assert "warning" in done.stderr


@each_writer
def test_table_away_from_the_corner(write, tmp_path):
    path = write(tmp_path / "book.xlsx", {"Data": TABLE}, corner=(9, 300))
    assert as_csv(*alone(path, "id")) == TABLE


@each_writer
def test_choice_of_sheet(write, tmp_path):
    secret, later = [["id", "x"], ["8", "secret"]], [["id", "y"], ["9", "later"]]
    sheets = {"Hidden": secret, "Empty": [], "Staff": TABLE, "Q1 & Q2": later}
    path = write(tmp_path / "book.xlsx", sheets, hidden=["Hidden"])
    assert as_csv(*alone(path, "id")) == TABLE
    assert as_csv(*alone(path, "id"), "--left-sheet", "Hidden") == secret
    assert as_csv(path, path, "--on", "id", "--sheet", "Q1 & Q2") == [
        ["id", "y", "y_right"],
        ["9", "later", "later"],
    ]
    assert "empty" in failure(*alone(path, "id"), "--left-sheet", "Empty")
    assert "Staff" in failure(*alone(path, "id"), "--left-sheet", "Missing", status=2)


@each_writer
def test_truncated(write, tmp_path):
    path = write(tmp_path / "book.xlsx", {"Data": TABLE})
    data = path.read_bytes()
    for size in [4, len(data) // 2, len(data) - 30]:
        path.write_bytes(data[:size])
        assert path.name in failure(*alone(path, "id"))
