"""Every pair of input formats, into every output format."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support import each_strategy, keyjoin, parse_csv, write_csv

OUTPUTS = ["csv", "tsv", "jsonl", "json", "hive", "parquet"]
INPUTS = [*OUTPUTS, "xlsx"]

LEFT = [["id", "a"], ["1", "007"], ["2", 'a,"b"'], ["é", "名前\tx"], ["4", "4564.10"], [None, "no key"]]
RIGHT = [["id", "b"], ["é", "back\\slash"], ["2", "NA"], ["5", "12345678901234567890"], ["2", None]]
FULL_JOIN = [
    ["id", "a", "b"],
    ["1", "007", None],
    ["2", 'a,"b"', "NA"],
    ["2", 'a,"b"', None],
    ["é", "名前\tx", "back\\slash"],
    ["4", "4564.10", None],
    [None, "no key", None],
    ["5", None, "12345678901234567890"],
]


def write(path, table):
    records = [dict(zip(table[0], row, strict=True)) for row in table[1:]]
    match path.suffix:
        case ".csv":
            write_csv(path, table)
        case ".tsv":
            write_csv(path, table, delimiter="\t")
        case ".jsonl":
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        case ".json":
            path.write_text(json.dumps(records, indent=2))
        case ".hive":
            lines = ("\x01".join(cell or "\\N" for cell in row) + "\n" for row in table[1:])
            path.write_text("".join(lines), encoding="utf-8")
        case ".parquet":
            pq.write_table(pa.Table.from_pylist(records), path)
        case ".xlsx":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for y, row in enumerate(table):
                    sheet.write_row(y, 0, row)


def read(path, form):
    """A header and rows, with None for whatever is null, empty or absent."""
    if form in ("csv", "tsv"):
        rows = parse_csv(path.read_text("utf-8"), delimiter="," if form == "csv" else "\t")
    elif form == "hive":
        lines = path.read_text("utf-8").replace("\\N", "").splitlines()
        rows = [FULL_JOIN[0], *(line.split("\x01") for line in lines)]
    else:
        if form == "parquet":
            records = pq.read_table(path).to_pylist()
        elif form == "json":
            records = json.loads(path.read_bytes())
        else:
            records = [json.loads(line) for line in path.read_bytes().splitlines()]
        names = list({name: None for record in records for name in record})
        rows = [names, *([record.get(name) for name in names] for record in records)]
    return [[cell or None for cell in row] for row in rows]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for form in INPUTS:
        write(folder / f"left.{form}", LEFT)
        write(folder / f"right.{form}", RIGHT)
    return folder


@each_strategy
@pytest.mark.parametrize("right", INPUTS)
@pytest.mark.parametrize("left", INPUTS)
def test_pair(folder, left, right, strategy):
    args = [folder / f"left.{left}", folder / f"right.{right}", "--on", "id", "--how", "full"]
    args += ["--left-columns", "id,a"] if left == "hive" else []
    args += ["--right-columns", "id,b"] if right == "hive" else []
    for form in OUTPUTS:
        keyjoin(*args, "--strategy", strategy, "--to", form, "-o", folder / "out")
        assert read(folder / "out", form) == FULL_JOIN, form
