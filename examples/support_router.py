"""Route a chat to one of 12 queues with three models, and hand it to a person when the panel is unsure."""

from collections.abc import Callable

from mapop.testing import FakeModel

QUEUES = {
    "billing": "Charges and invoices",
    "refunds": "Money back for an order",
    "shipping": "Late or lost parcels",
    "returns": "Sending an item back",
    "login": "Passwords and locked accounts",
    "security": "Fraud and stolen accounts",
    "privacy": "Exporting or deleting personal data",
    "bugs": "Something in the app is broken",
    "features": "Suggestions",
    "sales": "Quotes and upgrades",
    "cancellations": "Ending a subscription",
    "other": "Anything else",
}


def stand_in(guess: str) -> FakeModel:
    """A fake that is sure about a stuck parcel, and guesses otherwise."""
    return FakeModel({"has not moved": "The answer is (C) shipping.", "": f"The answer is {guess}."})


# For real models, list strings such as "openai:gpt-4.1-mini" and "anthropic:claude-haiku-4-5".
MODELS = [stand_in("(A) billing"), stand_in("(A) billing"), stand_in("(F) security")]

# The router starts here.
from mapop import Panel  # noqa: E402

panel = Panel(MODELS, min_confidence=0.8)


def route(chat: list[dict[str, str]], ask_person: Callable[[list[str]], str]) -> str:
    decision = panel.decide(chat, QUEUES)
    return ask_person(decision.ranking[:2]) if decision.abstained else decision.answer


# The router ends here.


def person(likeliest: list[str]) -> str:
    print(f"  Handed to a person, who is shown {likeliest}.")
    return "security"


for complaint in ("My parcel has not moved for a week.", "There is a charge here that I never made."):
    print(complaint)
    messages = [{"role": "assistant", "content": "How can I help?"}, {"role": "user", "content": complaint}]
    print(f"  Queue: {route(messages, person)}")
