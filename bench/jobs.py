"""The jobs and their goals. Apart from the keys, a job's tables must not share a column name."""

from bench import setups
from bench import tables as t
from bench.convert import compressed, json_lines, parquet, parts
from bench.model import Job, Table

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


def lookup(name: str, left: Table = t.FEWER_USERS, right: Table = t.ROLES, to: str = ".csv") -> Job:
    return Job(name, left, right, "rid", goal=2, to=to, setups=setups.LOOKUP)


FORMATS = [
    lookup("gzip-in", left=compressed(t.FEWER_USERS, ".gz")),
    lookup("zstd-in", left=compressed(t.FEWER_USERS, ".zst")),
    lookup("gzip-out", to=".csv.gz"),
    lookup("zstd-out", to=".csv.zst"),
    lookup("csv-jsonl", right=json_lines(t.ROLES)),
    lookup("csv-to-tsv", to=".tsv"),
    lookup("parts", left=parts(t.FEWER_USERS, 1000)),
    Job("parquet-lookup", parquet(t.USERS), parquet(t.ROLES), "rid", goal=2, setups=setups.PARQUET),
    Job(
        "parquet-random",
        parquet(t.HALF_MATCHING_PAYMENTS),
        parquet(t.FEWER_ACCOUNTS),
        "id",
        goal=1,
        setups=setups.PARQUET_BIG,
    ),
    Job(
        "parquet-wide",
        parquet(t.FEWER_LINEITEMS),
        parquet(t.FEWER_ORDERS),
        "l_orderkey=o_orderkey",
        goal=1,
        setups=setups.PARQUET,
    ),
    Job(
        "parquet-to-csv",
        parquet(t.FEWER_USERS),
        parquet(t.ROLES),
        "rid",
        goal=1,
        to=".csv",
        setups=setups.PARQUET,
    ),
    Job("csv-to-parquet", t.FEWER_USERS, t.ROLES, "rid", goal=1, to=".parquet", setups=setups.TEXT),
]

INSIGHT = [
    Job(
        "star",
        t.STAR_LINEITEM,
        t.STAR_ORDERS,
        "l_orderkey=o_orderkey",
        goal=3,
        then=((t.STAR_CUSTOMER, "o_custkey=c_custkey"), (t.STAR_NATION, "c_nationkey=n_nationkey")),
        setups=setups.STAR,
    ),
    Job(
        "ignore-case",
        t.MIXED_CASE_LOGINS,
        t.MIXED_CASE_MEMBERS,
        "email",
        goal=3,
        relax="ignore-case",
        setups=setups.EMAIL,
    ),
    Job("numeric", t.PADDED_SALES, t.POINT_ZERO_PRODUCTS, "sku", goal=3, relax="numeric", setups=setups.TEXT),
    Job("asof", t.TRADES, t.QUOTES, "symbol", goal=2, asof="traded=quoted", setups=setups.ASOF),
]

# Jobs that are timed against the peers.
RACES = {job.name: job for job in MAIN + SHAPES + MEMORY + FORMATS + INSIGHT}
# Jobs that are timed against themselves on larger inputs.
GROWTH = {f"{job.name}-growth": job for job in MEMORY}
# Jobs that `summary` times with and without --quiet.
SUMMARY = [RACES["big"], RACES["lookup"]]

GROUPS = {
    "main": [job.name for job in MAIN],
    "shapes": [job.name for job in SHAPES],
    "memory": [job.name for job in MEMORY],
    "growth": list(GROWTH),
    "formats": [*(job.name for job in FORMATS), "tiny"],
    "insight": [*(job.name for job in INSIGHT), "summary"],
}
