"""MA-PoP, voting and debate on the default local panel, with their cost.

python -m benchmarks.live_protocols DATA [--questions 40] [--save FOLDER]
"""

import argparse
from pathlib import Path

from benchmarks.common import print_table
from mapop import Panel, Protocol
from mapop.evaluation import COLUMNS, evaluate_live, load_records

PROTOCOLS = {"vote": "vote", "pop": "pop", "debate, 2 rounds": Protocol("decentralized", rounds=2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--questions", type=int, default=40)
    parser.add_argument("--save", type=Path, help="A folder of replies to resume from.")
    given = parser.parse_args()
    # From the file's end, since the default panel was chosen on its start.
    questions = load_records(given.data / "benchmarks/commonsenseqa/dev_rand_split.jsonl")[-given.questions :]
    panels = {name: Panel(protocol=protocol, seed=0) for name, protocol in PROTOCOLS.items()}
    print_table(COLUMNS, evaluate_live(panels, questions, save=given.save).rows())


if __name__ == "__main__":
    main()
