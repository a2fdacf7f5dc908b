"""Lays results out as Markdown tables."""

from bench import overhead, peers, tiny
from bench.growth import FACTOR, TIME_GOAL, Growth
from bench.model import MIB, Job, Run, format_of
from bench.peers.task import CODECS
from bench.race import Entrant, Race, typical

NOTHING = "-"


class Printer:
    """Prints rows as they come, and starts a new table when the columns change."""

    def __init__(self) -> None:
        self.columns: list[str] = []

    def add(self, row: dict[str, str]) -> None:
        lines = [list(row.values())]
        if list(row) != self.columns:
            self.columns = list(row)
            lines = [self.columns, ["---"] * len(row), *lines]
            print()
        print("\n".join(f"| {' | '.join(cells)} |" for cells in lines), flush=True)


def size(count: int) -> str:
    return f"{count / MIB:,.1f} MiB" if count else "0"


def time_and_peak(run: Run) -> str:
    return f"{run.seconds:.3f} s, {run.peak_bytes / MIB:,.0f} MiB"


def peer_cell(entrant: Entrant | None) -> str:
    if entrant is None:
        return NOTHING
    if entrant.failure:
        return entrant.failure.reason
    once = "; one run" if len(entrant.runs) == 1 else ""
    return f"{time_and_peak(typical(entrant.runs))} ({entrant.setup}{once})"


def output_cell(race: Race) -> str:
    """Everyone's size where the output is compressed, since speed can then be bought with size."""
    if race.job.output.suffix not in CODECS and format_of(race.job.output) != "parquet":
        return size(race.output_bytes["keyjoin"])
    return "; ".join(
        f"{peers.TITLES.get(name, name)} {size(count)}" for name, count in race.output_bytes.items()
    )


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
        "Output": output_cell(race),
        "Strategy": race.report.strategy,
        "Spilled": size(race.report.spilled_bytes),
        "Rows": "not checked"
        if race.wrong is None
        else f"DIFFER: {', '.join(race.wrong)}"
        if race.wrong
        else "agree",
    }


def tiny_row(result: tiny.Tiny) -> dict[str, str]:
    ratio = result.qsv_seconds / result.keyjoin_seconds
    return {
        "Job": "tiny",
        "keyjoin": f"{result.keyjoin_seconds * 1000:.2f} ms",
        "qsv": f"{result.qsv_seconds * 1000:.2f} ms",
        "Runs": str(tiny.RUNS),
        "Ratio": f"{ratio:.2f}x",
        **verdict({f"{tiny.GOAL}x": ratio >= tiny.GOAL}, result.rows_agree),
        "Rows": "agree" if result.rows_agree else "DIFFER",
    }


def overhead_row(result: overhead.Overhead) -> dict[str, str]:
    cost = result.on_terminal.seconds / result.quiet.seconds - 1
    return {
        "Job": f"summary ({result.job.name})",
        "On a terminal": time_and_peak(result.on_terminal),
        "With --quiet": time_and_peak(result.quiet),
        "Runs": str(result.pairs),
        "Cost": f"{cost:+.1%}",
        **verdict({f"at most {overhead.GOAL:.0%}": cost <= overhead.GOAL}, rows_agree=True),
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
