"""Lays results out as Markdown tables."""

import statistics

from bench import summary
from bench.entrants import MODULE
from bench.growth import FACTOR, TIME_GOAL, Growth
from bench.model import MIB, Job, Run
from bench.peers import COMMANDS, LIBRARIES, TITLES
from bench.results import Entry, Result
from bench.serial import CORES, Shares
from bench.stores import Remote

NOTHING = "-"

type Row = dict[str, str]
type Races = list[tuple[Job, Result]]


def table(rows: list[Row]) -> str:
    """Leaves out the columns that no row fills."""
    names = [name for name in rows[0] if any(row[name] != NOTHING for row in rows)]
    lines = [names, ["---"] * len(names), *([row[name] for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def size(count: int | None) -> str:
    return NOTHING if count is None else f"{count / MIB:,.1f}"


def times(ratio: float | None) -> str:
    return NOTHING if ratio is None else f"{ratio:.1f}x"


def time_and_peak(run: Run) -> str:
    return f"{run.seconds:.3f} s, {run.peak_bytes / MIB:,.0f} MiB"


def duration(job: Job, entry: Entry | None) -> str:
    if entry is None:
        return NOTHING
    return f"{entry.run.seconds * 1000:.1f}" if job.small else f"{entry.run.seconds:.3f}"


def peer_cell(job: Job, result: Result, peer: str) -> str:
    if best := result.best(peer):
        return duration(job, best)
    return next((entry.failure or "other rows" for entry in result.entries if entry.tool == peer), NOTHING)


def peak_goal(job: Job, *runs: Run) -> dict[str, bool | None]:
    limit = job.peak_limit_mib
    return {f"under {limit} MiB": all(run.peak_bytes < limit * MIB for run in runs)} if limit else {}


def verdict(goals: dict[str, bool | None], rows_agree: bool) -> Row:
    """`goals` tells whether each was met, or None where there was nothing to compare with."""
    missed = [goal for goal, met in goals.items() if met is False]
    if not rows_agree:
        met = "no: rows differ"
    elif missed:
        met = f"no: {', '.join(missed)}"
    else:
        met = NOTHING if not goals or None in goals.values() else "yes"
    return {"Goal": ", ".join(goals) or NOTHING, "Met": met}


def headline(job: Job, result: Result) -> float | None:
    """The ratio that a job is judged by. A small one compares like with like: libraries in their process."""
    if job.small:
        return result.ratio(result.best(MODULE) or result.command, *LIBRARIES)
    return result.ratio(result.command)


def race_row(job: Job, result: Result) -> Row:
    command, module, leader = result.command, result.best(MODULE), result.best()
    ratio = headline(job, result)
    goals = {f"{job.goal:g}x": None if ratio is None else ratio >= job.goal} if job.goal else {}
    row = {"Job": job.name, "MiB in": size(result.input_bytes), "out": size(command.output_bytes)}
    row |= {"keyjoin": duration(job, command), "Python": duration(job, module)}
    row |= {title: peer_cell(job, result, peer) for peer, title in TITLES.items()}
    if job.small:
        row |= {
            "Python to libraries": times(result.ratio(module, *LIBRARIES)),
            "Command to libraries": times(result.ratio(command, *LIBRARIES)),
            "Command to commands": times(result.ratio(command, *COMMANDS)),
        }
    else:
        row |= {
            "Ratio": times(ratio),
            "in CPU time": times(leader.run.cpu_seconds / command.run.cpu_seconds if leader else None),
            "Floor": f"{result.floor_seconds:.3f}",
            "Times the floor": f"{command.run.seconds / result.floor_seconds:.1f}",
            "Peak MiB": size(command.run.peak_bytes),
            "Leader's peak": size(leader.run.peak_bytes if leader and job.memory_mib else None),
            "Spilled": size(result.spilled_bytes),
        }
    return row | verdict(goals | peak_goal(job, command.run), result.rows_agree is not False)


def mean_line(what: str, races: Races) -> str:
    ratios = [ratio for job, result in races if job.is_text and (ratio := headline(job, result))]
    if not ratios:
        return ""
    mean = statistics.geometric_mean(ratios)
    return f"Over {len(ratios)} text-to-text {what}: geometric mean {mean:.1f}x, least {min(ratios):.1f}x."


def race_table(races: Races) -> str:
    """The worst ratio comes first."""
    ranked = sorted(races, key=lambda race: headline(*race) or 0)
    unit = "milliseconds" if races[0][0].small else "seconds"
    return f"{table([race_row(*race) for race in ranked])}\n\nTimes are in {unit}. {mean_line('jobs', races)}"


def remote_row(remote: Remote) -> Row:
    ours, local, polars = remote.runs["keyjoin"], remote.runs["local"], remote.runs.get("polars")
    ratio = polars.seconds / ours.seconds if polars else None
    return {
        "Job": f"{remote.job.name} on {remote.store}",
        "keyjoin": time_and_peak(ours),
        "On local files": time_and_peak(local),
        "Polars": time_and_peak(polars) if polars else NOTHING,
        "Ratio": times(ratio),
        **verdict({"1x": ratio >= 1} if ratio else {}, remote.rows_agree),
    }


def serial_row(shares: Shares) -> Row:
    seconds = {
        "All threads": shares.all_threads,
        "One thread": shares.one_thread,
        "Start": shares.start,
        "Between passes": shares.between,
        "Commit and exit": shares.commit,
        "Ordered writes": shares.writes,
    }
    return {
        "Job": shares.job.name,
        **{name: f"{value * 1000:.1f} ms" for name, value in seconds.items()},
        "Serial": f"{shares.serial_share:.0%}",
        **{f"Speed-up on {cores} cores": times(shares.speed_up(cores)) for cores in CORES},
    }


def overhead_row(result: summary.Overhead) -> Row:
    cost = result.on_terminal.seconds / result.quiet.seconds - 1
    return {
        "Job": f"summary ({result.job.name})",
        "On a terminal": time_and_peak(result.on_terminal),
        "With --quiet": time_and_peak(result.quiet),
        "Runs": str(result.pairs),
        "Cost": f"{cost:+.1%}",
        **verdict({f"at most {summary.GOAL:.0%}": cost <= summary.GOAL}, rows_agree=True),
    }


def growth_row(growth: Growth, scale: float) -> Row:
    small, large = growth.small, growth.large
    ratio = large.run.seconds / small.run.seconds
    goals: dict[str, bool | None] = {f"at most {TIME_GOAL}x": ratio <= TIME_GOAL}
    return {
        "Job": growth.job.name,
        f"Scale {scale:g}": time_and_peak(small.run),
        f"Scale {scale * FACTOR:g}": time_and_peak(large.run),
        "Time ratio": f"{ratio:.2f}x",
        **verdict(goals | peak_goal(growth.job, small.run, large.run), growth.rows_agree),
        "MiB spilled": f"{size(small.spilled_bytes)}; {size(large.spilled_bytes)}",
        "Row count": "agrees" if growth.rows_agree else "DIFFERS",
    }
