"""A job in chDB, which is ClickHouse as a library."""

import chdb

from bench.model import Type
from bench.peers.task import Side, Task, literal, timed

SCALARS = {"int": "Int32", "decimal": "Decimal(15, 2)", "date": "Date", "text": "String"}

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


def main(task: Task) -> None:
    form = "JSONEachRow" if task.is_json else "CSVWithNames"

    def source(side: Side) -> str:
        return f"file({literal(side.path)}, {form}, '{members(side.columns)}')"

    db = chdb.connect(":memory:")
    for setting in SETTINGS:
        db.query(f"SET {setting}")
    # Without nulls a missing cell gets its type's default, which is cheaper, and right for text.
    if any(kind != "text" for side in (task.left, task.right) for kind in side.columns.values()):
        db.query("SET join_use_nulls = 1")
    if task.tweak == "one hash table":
        db.query("SET join_algorithm = 'hash'")
    select = task.sql(source(task.left), source(task.right))
    with timed():
        db.query(f"INSERT INTO FUNCTION file({literal(task.output)}, {form}) {select}")
    db.close()


if __name__ == "__main__":
    main(Task.receive())
