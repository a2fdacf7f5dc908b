"""A job in Polars."""

from typing import Literal

import polars as pl

from bench.model import Type
from bench.peers.task import Side, Task, timed

SCALARS = {"int": pl.Int32(), "decimal": pl.Decimal(15, 2), "date": pl.Date(), "text": pl.String()}


def data_type(kind: Type) -> pl.DataType:
    if isinstance(kind, dict):
        return pl.Struct({name: data_type(member) for name, member in kind.items()})
    return pl.List(data_type(kind[0])) if isinstance(kind, list) else SCALARS[kind]


def scan(task: Task, side: Side) -> pl.LazyFrame:
    schema = {name: data_type(kind) for name, kind in side.columns.items()}
    return pl.scan_ndjson(side.path, schema=schema) if task.is_json else pl.scan_csv(side.path, schema=schema)


def key(side: Side) -> pl.Expr:
    column, *members = side.key.split(".")
    expression = pl.col(column)
    for member in members:
        expression = expression.struct.field(member)
    return expression


def build_side(task: Task) -> Literal["auto", "force_left", "force_right"]:
    if task.tweak != "build side given":
        return "auto"
    return "force_left" if task.left_is_much_smaller else "force_right"


def main(task: Task) -> None:
    with timed():
        joined = scan(task, task.left).join(
            scan(task, task.right),
            left_on=key(task.left),
            right_on=key(task.right),
            how=task.how,
            coalesce=True if task.how == "full" else None,
            maintain_order="none",
            build_side=build_side(task),
        )
        rows = joined.select(task.output_columns)
        sink = rows.sink_ndjson if task.is_json else rows.sink_csv
        sink(task.output, maintain_order=False, engine="streaming")


if __name__ == "__main__":
    main(Task.receive())
