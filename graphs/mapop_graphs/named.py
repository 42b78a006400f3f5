"""The named protocols, each a few choices for the one builder."""

from typing import Any

from mapop_tools import prompts

_DEBATE = {"rounds": 3, "history": "last-round", "aggregate": "vote"}

PROTOCOLS: dict[str, dict[str, Any]] = {
    "pop": {"samples": 5},
    "pop-paper": {
        "samples": 5,
        "aggregate": "pop-paper",
        "temperature": 1.0,
        "top_p": 0.9,
        "max_tokens": 512,
    },
    "vote": {"aggregate": "vote"},
    "self-consistency": {"samples": 5, "aggregate": "self-consistency"},
    "adaptive": {"samples": 5, "sampling": "adaptive"},
    "adaptive-k": {"samples": 32, "sampling": "adaptive-k", "aggregate": "self-consistency"},
    "adaptive-consistency": {"samples": 40, "sampling": "beta", "aggregate": "self-consistency"},
    "esc": {"samples": 40, "sampling": "esc", "aggregate": "self-consistency"},
    "consensus": {"samples": 5, "scorer": "consensus", "aggregate": "self-consistency"},
    "decentralized": {**_DEBATE, "topology": "full"},
    "sparse": {**_DEBATE, "topology": "ring"},
    "centralized": {**_DEBATE, "topology": "star", "voters": "hub"},
    "free-mad": {**_DEBATE, "rounds": 2, "revise": prompts.RESIST, "aggregate": "free-mad"},
    "judge": {**_DEBATE, "rounds": 2, "judge": True},
}
