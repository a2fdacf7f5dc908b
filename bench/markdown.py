"""Lays results out as Markdown tables."""

from bench import peers
from bench.growth import FACTOR, TIME_GOAL, Growth
from bench.model import MIB, Job, Run
from bench.race import Entrant, Race, typical

NOTHING = "-"


def table(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def size(count: int) -> str:
    return f"{count / MIB:,.1f} MiB" if count else "0"


def time_and_peak(run: Run) -> str:
    return f"{run.seconds:.3f} s, {run.peak_bytes / MIB:,.0f} MiB"


def peer_cell(entrant: Entrant | None) -> str:
    if entrant is None:
        return NOTHING
    if entrant.failure:
        return entrant.failure.reason
    return f"{time_and_peak(typical(entrant.runs))} ({entrant.setup})"


def peak_goal(job: Job, *runs: Run) -> dict[str, bool | None]:
    limit = job.peak_limit_mib
    return {f"under {limit} MiB": all(run.peak_bytes < limit * MIB for run in runs)} if limit else {}


def verdict(goals: dict[str, bool | None], rows_agree: bool) -> dict[str, str]:
    """`goals` tells whether each was met, or None where there was nothing to compare with."""
    missed = [goal for goal, met in goals.items() if met is False]
    if not rows_agree:
        met = "no: rows differ"
    elif missed:
        met = f"no: {', '.join(missed)}"
    else:
        met = NOTHING if not goals or None in goals.values() else "yes"
    return {"Goal": ", ".join(goals) or NOTHING, "Met": met}


def race_row(race: Race, chosen_peers: list[str]) -> dict[str, str]:
    times = [typical(entrant.runs).seconds for entrant in race.peers.values() if not entrant.failure]
    ratio = min(times) / race.keyjoin.seconds if times else None
    goals: dict[str, bool | None] = {}
    if race.job.goal:
        goals[f"{race.job.goal:g}x"] = None if ratio is None else ratio >= race.job.goal
    return {
        "Job": race.job.name,
        "keyjoin": time_and_peak(race.keyjoin),
        **{peers.TITLES[peer]: peer_cell(race.peers.get(peer)) for peer in chosen_peers},
        "Ratio": NOTHING if ratio is None else f"{ratio:.2f}x",
        **verdict(goals | peak_goal(race.job, race.keyjoin), not race.wrong),
        "Floor": f"{race.floor_seconds:.3f} s",
        "Strategy": race.report.strategy,
        "Spilled": size(race.report.spilled_bytes),
        "Rows": "not checked"
        if race.wrong is None
        else f"DIFFER: {', '.join(race.wrong)}"
        if race.wrong
        else "agree",
    }


def growth_row(growth: Growth, scale: float) -> dict[str, str]:
    small, large = growth.small, growth.large
    ratio = large.run.seconds / small.run.seconds
    goals: dict[str, bool | None] = {f"at most {TIME_GOAL}x": ratio <= TIME_GOAL}
    return {
        "Job": growth.job.name,
        f"Scale {scale:g}": time_and_peak(small.run),
        f"Scale {scale * FACTOR:g}": time_and_peak(large.run),
        "Time ratio": f"{ratio:.2f}x",
        **verdict(goals | peak_goal(growth.job, small.run, large.run), growth.rows_agree),
        "Spilled": f"{size(small.report.spilled_bytes)}; {size(large.report.spilled_bytes)}",
        "Row count": "agrees" if growth.rows_agree else "DIFFERS",
    }
