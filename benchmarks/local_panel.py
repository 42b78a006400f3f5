"""Which local models make the best default panel, on CommonsenseQA.

python -m benchmarks.local_panel DATA          accuracy: choose on some questions, report on others
python -m benchmarks.local_panel DATA --time   seconds a question for `Panel()`, in under a minute
"""

import argparse
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import median

from benchmarks.common import Row, print_table, seconds
from benchmarks.live import commonsense, credit, decisions, interval
from mapop import Agent, Panel, pool

CANDIDATES = {
    "flan-t5-base": "google/flan-t5-base",
    "SmolLM2-360M": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "SmolLM2-1.7B": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
CHOOSE, REPORT = slice(0, 50), slice(600, 680)


def compare(names: list[str], rows: list[Row], kept: Path) -> None:
    """Print how each subset of these models does, from the same five replies each."""
    replies = {}
    for name in names:
        agent = Agent(f"local:{CANDIDATES[name]}", temperature=0.7, max_tokens=256)
        with Panel({name: agent}) as panel:
            made = decisions(panel, rows, kept / f"{name}.jsonl")
        replies[name] = [[turn.text for turn in decision.transcript] for decision in made]
    table = []
    for members in (each for size in range(len(names)) for each in combinations(names, size + 1)):
        pooled = [
            pool(row["question"], {name: replies[name][index] for name in members}, row["options"])
            for index, row in enumerate(rows)
        ]
        confidence = sum(decision.confidence for decision in pooled) / len(rows)
        table.append([" + ".join(members), interval(list(map(credit, pooled, rows))), f"{confidence:.0%}"])
    print_table([f"Panel ({len(rows)} questions)", "Right, % (95% interval)", "Mean confidence"], table)


def time_default(rows: list[Row]) -> None:
    """Print the default panel's time to load and to decide."""
    with Panel() as panel:
        loading = seconds(panel.warmup)
        times = [seconds(partial(panel.decide, row["question"], row["options"])) for row in rows]
    cells = [f"{value:.1f}" for value in (loading, median(times), max(times))]
    print_table(["Loading, s", f"Median of {len(rows)} questions, s", "Slowest, s"], [cells])


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "mapop-local-panel"))
    arguments = parser.parse_args()
    rows = commonsense(arguments.data)
    if arguments.time:
        return time_default(rows[-8:])
    compare(list(CANDIDATES), rows[CHOOSE], arguments.keep)
    chosen = {agent.backend.model for agent in Panel().agents.values()}
    compare([name for name, model in CANDIDATES.items() if model in chosen], rows[REPORT], arguments.keep)


if __name__ == "__main__":
    main()
