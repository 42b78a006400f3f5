"""Who hears whom, as a Mermaid flowchart."""

import re

from mapop_graphs.setup import Setup


def topology_picture(setup: Setup) -> str:
    """An arrow from each speaker to each agent that hears it in any round. Voters are drawn as hexagons."""
    ids = {name: f"agent{place}" for place, name in enumerate(setup.speakers)}
    lines = ["flowchart LR"]
    for name, node in ids.items():
        label = '"' + re.sub(r"[^\w ./-]", lambda found: f"#{ord(found[0])};", name) + '"'
        lines.append(f"  {node}{{{{{label}}}}}" if name in setup.cast.voters else f"  {node}[{label}]")
    for listener in ids:
        heard = set().union(*(setup.cast.hears(listener, round_) for round_ in range(setup.protocol.rounds)))
        lines += [f"  {ids[speaker]} --> {ids[listener]}" for speaker in ids if speaker in heard - {listener}]
    return "\n".join(lines)
