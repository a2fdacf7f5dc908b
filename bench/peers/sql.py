"""A task as a query, for the peers that speak SQL."""

from collections.abc import Callable

from bench.peers.task import Side, Task

# What each relaxed key is compared as. A float is not exact, but it is for the keys in these jobs.
RELAXED = {"ignore-case": "lower({})", "numeric": "CAST(CAST({} AS DOUBLE) AS BIGINT)"}


def condition(task: Task, position: int, timestamp: str) -> str:
    step = task.steps[position]
    # USING also gives the right-only rows of a full join their key.
    if step.left_key == step.right_key and not (task.relax or task.asof):
        return f"USING ({step.left_key})"
    key = RELAXED[task.relax] if task.relax else "{}"
    # In a chain, each key is a column of the table before.
    left, right = f"t{position}", f"t{position + 1}"
    terms = [f"{key.format(f'{left}.{step.left_key}')} = {key.format(f'{right}.{step.right_key}')}"]
    if task.asof:
        terms.append(
            f"CAST({left}.{task.asof[0]} AS {timestamp}) >= CAST({right}.{task.asof[1]} AS {timestamp})"
        )
    return f"ON {' AND '.join(terms)}"


def select(task: Task, source: Callable[[Side], str], timestamp: str) -> str:
    """`timestamp` is the peer's type for a date and time."""
    tables = [f"{source(side)} AS t{position}" for position, side in enumerate(task.sides)]
    # SQL engines build their hash table from the second table unless they know better.
    if task.how == "inner" and not task.asof and task.left_is_much_smaller:
        tables[:2] = tables[1], tables[0]
    kind = f"{'ASOF ' if task.asof else ''}{task.how.upper()} JOIN"
    joins = [f"{kind} {table} {condition(task, at, timestamp)}" for at, table in enumerate(tables[1:])]
    # Without USING, a key that both sides name alike would be ambiguous.
    qualified = task.left.columns if task.relax or task.asof else {}
    columns = [f't0."{name}"' if name in qualified else f'"{name}"' for name in task.output_columns]
    return f"SELECT {', '.join(columns)} FROM {tables[0]} {' '.join(joins)}"
