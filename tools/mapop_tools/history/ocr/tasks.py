"""What a reader is asked about a page while its adapter is trained and tested."""

from collections.abc import Callable
from random import Random

from mapop_tools.backends.base import Message, Part
from mapop_tools.history.pages.reading import read_back
from mapop_tools.prompts import JUDGE, REVISE, prompt
from mapop_tools.records.question import Question

Task = Callable[[Part], list[Message]]
"""From a page, as embeddings or as text, to the prompt around it."""

OPENING_TOKENS = 12
"""Enough of a reply to tell an answer from a copy of the page."""

UNFINISHED = "\0"
"""Ends a target that is only the opening of a reply. No page can hold it."""


def debate_task(random: Random) -> Task:
    """A debate's prompt, on a made-up question."""
    a, b = random.randint(2, 99), random.randint(2, 99)
    answers = random.sample([str(a + b), str(a * b), str(a + b + 1), str(a)], 4)
    options = tuple(answers) if random.random() < 0.5 else None
    question = Question(text=f"A shop has {a} lamps and buys {b} more. How many has it now?", options=options)
    held = f"({random.choice('ABCD')})" if options else answers[0]
    ledger = {"type": "text", "text": f"Latest answers: {held} from agent0, agent1.\n\n"}
    request = random.choice((REVISE, JUDGE))
    return lambda page: prompt(question, history=[ledger, page], request=request)


def copies(text: str, reply: str) -> bool:
    """Whether a reply starts by writing the page out."""
    return read_back(text[: len(reply)], reply) > 0.4


def embedded(page: object) -> Part:
    """A page's embeddings as a part of a prompt."""
    return {"type": "prompt_embeds", "tensor": page}
