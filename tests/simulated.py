"""Seeded records from agents whose accuracy is known."""

import random

from planets import OPTIONS, says


def simulated(count, accuracies, *, seed=0, samples=1, copies=None, spread=0.0):
    """`copies` maps an agent to the one that it repeats. `spread` makes some questions harder for all."""
    luck, records = random.Random(seed), []
    for number in range(count):
        gold, ease = luck.randrange(4), luck.uniform(-spread, spread)
        responses = {
            agent: [
                says("ABCD"[gold if luck.random() < accuracy + ease else (gold + luck.randrange(1, 4)) % 4])
                for _ in range(samples)
            ]
            for agent, accuracy in accuracies.items()
        }
        responses |= {copy: responses[original] for copy, original in (copies or {}).items()}
        records.append(
            {
                "question": f"Question {seed}-{number}?",
                "options": OPTIONS,
                "answer": gold,
                "responses": responses,
            }
        )
    return records
