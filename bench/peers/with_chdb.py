"""A job in chDB, which is ClickHouse as a library."""

import chdb

from bench.model import Type
from bench.peers import sql
from bench.peers.task import Side, Task, literal, timed

SCALARS = {
    "int": "Int32",
    "decimal": "Decimal(15, 2)",
    "date": "Date",
    "time": "DateTime64(6)",
    "text": "String",
}
FORMATS = {"csv": "CSVWithNames", "tsv": "TSVWithNames", "jsonl": "JSONEachRow", "parquet": "Parquet"}

# These make the values come out as they went in.
SETTINGS = [
    "output_format_decimal_trailing_zeros = 1",
    "format_csv_null_representation = ''",
]


def members(columns: dict[str, Type]) -> str:
    return ", ".join(f"{name} {sql_type(kind)}" for name, kind in columns.items())


def sql_type(kind: Type) -> str:
    if isinstance(kind, dict):
        return f"Tuple({members(kind)})"
    return f"Array({sql_type(kind[0])})" if isinstance(kind, list) else SCALARS[kind]


def source(side: Side) -> str:
    return f"file({literal(side.path)}, {FORMATS[side.format]}, '{members(side.columns)}')"


def main(task: Task) -> None:
    db = chdb.connect(":memory:")
    for setting in SETTINGS:
        db.query(f"SET {setting}")
    # Without nulls a missing cell gets its type's default, which is cheaper, and right for text.
    if any(kind != "text" for side in task.sides for kind in side.columns.values()):
        db.query("SET join_use_nulls = 1")
    if task.tweak == "one hash table":
        db.query("SET join_algorithm = 'hash'")
    if task.codec:
        db.query(f"SET output_format_compression_level = {task.codec[1]}")
    if task.format == "parquet":
        db.query("SET output_format_parquet_compression_method = 'snappy'")
    if task.asof:
        # The default tries many ways of writing a time, which is slower.
        db.query("SET cast_string_to_date_time_mode = 'basic'")
    select = sql.select(task, source, SCALARS["time"])
    with timed():
        db.query(f"INSERT INTO FUNCTION file({literal(task.output)}, {FORMATS[task.format]}) {select}")
    db.close()


if __name__ == "__main__":
    main(Task.receive())
