"""Turning a method's scores for paths into the weights that the pool uses."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from mapop_tools.records.turn import Reading, Turn


def weighed(
    turns: Sequence[Turn], group: Callable[[Turn], Hashable], weights: Callable[[list[Turn]], np.ndarray]
) -> list[Reading]:
    """The readings, weighed within each group. Weights average 1, so they move votes but add none."""
    readings = [turn.reading or Reading() for turn in turns]
    groups = defaultdict(list)
    for place, turn in enumerate(turns):
        if turn.answer is not None:
            groups[group(turn)].append(place)
    for places in groups.values():
        raw = weights([turns[place] for place in places]) if len(places) > 1 else np.ones(1)
        for place, weight in zip(places, (raw / raw.mean()).tolist(), strict=True):
            readings[place] = readings[place].model_copy(update={"weight": weight})
    return readings
