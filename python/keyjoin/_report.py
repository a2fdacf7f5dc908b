"""What a join did."""

import json
from typing import Any, Literal, NamedTuple

from keyjoin._options import in_keywords


class UnmatchedKey(NamedTuple):
    """A key that found no match."""

    key: list[str]
    """Its parts, as they were compared."""
    rows: int | None
    """How many rows have it, unless a sample holds too few to tell."""
    exact: bool
    """The number was counted, not estimated."""


class Counts(NamedTuple):
    """What became of one input's rows: `rows` = `matched` + `unmatched` + `rejected`."""

    name: str
    rows: int
    matched: int
    unmatched: int
    empty_keys: int
    """Unmatched rows whose key is empty or null."""
    rejected: int
    """Malformed rows that were set aside."""
    skipped: int
    """Blank rows and title rows."""
    duplicate_keys: int | None
    """For a right input, keys that repeat. None if rows that could not match were not looked at."""
    commonest_unmatched: list[UnmatchedKey]
    """For a left input, the keys that went unmatched most often."""
    probed: Counts | None
    """For one of several right inputs, the rows that were looked up in it."""


class ClusterReport(NamedTuple):
    """What a cluster did."""

    startup_seconds: float
    tasks: int
    task_seconds: float
    shuffled_bytes: int
    hot_keys: int


class Report(NamedTuple):
    """What a join did. Its counts are exact."""

    strategy: Literal["map-side", "reduce-side"]
    reason: str
    """Why that strategy."""
    rows_out: int
    spilled_bytes: int
    seconds: float
    warnings: list[str]
    left: Counts
    right: list[Counts]
    """One for each right input."""
    cluster: ClusterReport | None
    """None for a join on one machine."""


def counts_of(members: dict[str, Any]) -> Counts:
    nested = {
        "duplicate_keys": members.get("duplicate_keys"),
        "commonest_unmatched": [UnmatchedKey(**key) for key in members.get("commonest_unmatched", [])],
        "probed": counts_of(members["probed"]) if "probed" in members else None,
    }
    return Counts._make((members | nested)[field] for field in Counts._fields)


def report_of(text: str) -> Report:
    members = json.loads(text)
    members |= {
        "reason": in_keywords(members["reason"]),
        "warnings": [in_keywords(warning) for warning in members["warnings"]],
        "cluster": ClusterReport(**members["cluster"]) if "cluster" in members else None,
        "left": counts_of(members["left"]),
        "right": [counts_of(right) for right in members["right"]],
    }
    return Report._make(members[field] for field in Report._fields)
