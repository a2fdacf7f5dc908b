"""The jobs and their goals. Apart from the keys, a job's two tables must not share a column name."""

from bench import tables as t
from bench.model import Job

MAIN = [
    Job("lookup", t.USERS, t.ROLES, "rid", goal=4, peak_goal_mib=32),
    Job("wide", t.LINEITEM, t.ORDERS, "l_orderkey=o_orderkey", goal=8),
    Job("big", t.PAYMENTS, t.ACCOUNTS, "id", goal=5),
    Job("json", t.STUDENTS, t.SCHOOLS, "school_id", goal=4),
]

SHAPES = [
    Job("email", t.LOGINS, t.MEMBERS, "email", goal=2),
    Job("chinese", t.INVOICES, t.COMPANIES, "company", goal=2),
    Job("nested", t.EVENTS, t.PROFILES, "user.id=id", goal=2),
    Job("quoted", t.SALES, t.PRODUCTS, "sku", goal=2),
    Job("left", t.HALF_MATCHING_PAYMENTS, t.FEWER_ACCOUNTS, "id", goal=2, how="left"),
    Job("full", t.HALF_MATCHING_PAYMENTS, t.FEWER_ACCOUNTS, "id", goal=2, how="full"),
    Job("one-to-many", t.FEWER_ORDERS, t.FEWER_LINEITEMS, "o_orderkey=l_orderkey", goal=2),
    Job("select", t.FEWER_USERS, t.ROLES, "rid", goal=2, select=("userid", "rname", "money")),
]

MEMORY = [
    Job("big-256m", t.PAYMENTS, t.ACCOUNTS, "id", goal=4, memory_mib=256),
    Job("wide-256m", t.LINEITEM, t.ORDERS, "l_orderkey=o_orderkey", goal=4, memory_mib=256),
    Job("hot-key", t.VISITORS, t.VISITS, "id", memory_mib=64),
    Job("small-left", t.FEW_PAYMENTS, t.ACCOUNTS, "id", memory_mib=64),
]

# Jobs that are timed against the peers.
RACES = {job.name: job for job in MAIN + SHAPES + MEMORY}
# Jobs that are timed against themselves on larger inputs.
GROWTH = {f"{job.name}-growth": job for job in MEMORY}

GROUPS = {
    "main": [job.name for job in MAIN],
    "shapes": [job.name for job in SHAPES],
    "memory": [job.name for job in MEMORY],
    "growth": list(GROWTH),
}
