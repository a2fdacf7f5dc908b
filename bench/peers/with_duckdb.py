"""A job in DuckDB."""

import duckdb

from bench.model import SCRATCH, Type
from bench.peers.task import Side, Task, literal, timed

SCALARS = {"int": "INTEGER", "decimal": "DECIMAL(15, 2)", "date": "DATE", "text": "VARCHAR"}


def sql_type(kind: Type) -> str:
    if isinstance(kind, dict):
        return f"STRUCT({', '.join(f'{name} {sql_type(member)}' for name, member in kind.items())})"
    return f"{sql_type(kind[0])}[]" if isinstance(kind, list) else SCALARS[kind]


def source(task: Task, side: Side) -> str:
    columns = {name: sql_type(kind) for name, kind in side.columns.items()}
    if task.is_json:
        return f"read_json({literal(side.path)}, format='newline_delimited', columns={columns})"
    options = """auto_detect=false, header=true, delim=',', quote='"', escape='"'"""
    if task.tweak in ("small buffers", "one thread"):
        # The default read buffers alone take much of a small memory limit.
        options += ", buffer_size=1048576, max_line_size=65536"
    return f"read_csv({literal(side.path)}, columns={columns}, {options})"


def main(task: Task) -> None:
    db = duckdb.connect(config={"preserve_insertion_order": False, "temp_directory": str(SCRATCH / "spill")})
    db.execute("SET enable_progress_bar = false")
    if task.memory_mib:
        db.execute(f"SET memory_limit = '{task.memory_mib}MiB'")
    if task.tweak == "one thread":
        db.execute("SET threads = 1")
    if task.tweak == "written order":
        db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    select = task.sql(source(task, task.left), source(task, task.right))
    with timed():
        db.execute(f"COPY ({select}) TO {literal(task.output)} (FORMAT {'json' if task.is_json else 'csv'})")


if __name__ == "__main__":
    main(Task.receive())
