"""Print paragraphs of recorded replies to train an adapter on, from no question of the benchmark's debates.

python -m benchmarks.history_corpus DATA_FOLDER > replies.txt
"""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.common import recorded

MOST_CHARACTERS = 600


def replies(data: Path) -> Iterator[str]:
    """One reply for each question, so that no question is on both sides of the adapter's split."""
    benchmarked = {row["question"].strip() for row in recorded(data, "debates.small-models")}
    for index, row in enumerate(recorded(data, "debates.math")[:200]):
        yield row["rounds"][index % 2]["agent0"]
    for name in ("gsm8k.8-models", "exams.9-models", "medical.4-agents"):
        for index, row in enumerate(recorded(data, name)[:600]):
            samples = list(row["responses"].values())
            reply = samples[index % len(samples)][0]
            with suppress(ValueError, StopIteration):
                fields, _ = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))
                reply = str(next(iter(fields.values())))
            if row["question"].strip() not in benchmarked:
                yield reply


if __name__ == "__main__":
    for text in replies(Path(sys.argv[1])):
        print("\n".join(filter(str.strip, text[:MOST_CHARACTERS].splitlines())), end="\n\n")
