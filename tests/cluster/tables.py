"""Inputs for the cluster tests. They span many splits of 1 MiB."""

import random
from functools import cache

from cluster.joins import Join, as_csv

ORDERS_BY_CUSTOMER = ["@/orders.csv", "@/customers.csv", "--on", "customer=id", "-o", "@/out/"]


@cache
def orders(rows: int) -> bytes:
    """About 100 bytes a row. Some customers are unknown, and some keys are empty."""
    rng = random.Random(1)
    keys = ("" if number % 997 == 0 else f"c{rng.randrange(25_000)}" for number in range(rows))
    body = (
        [number, key, f"{number % 1000:03}.10", rng.randbytes(40).hex()] for number, key in enumerate(keys)
    )
    return as_csv([["order", "customer", "amount", "note"], *body])


@cache
def customers() -> bytes:
    """About 3 MB. Some have no order, and some ids repeat, far apart."""
    body = ([f"c{5000 + number % 28_000}", f"顾客, {number}", "x" * 80] for number in range(30_000))
    return as_csv([["id", "name", "note"], *body, ["", "nobody", ""]])


def put_shop(join: Join, order_rows: int = 50_000) -> None:
    join.put("orders.csv", orders(order_rows))
    join.put("customers.csv", customers())
