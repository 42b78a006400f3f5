"""A question and replies that many tests share."""

from mapop.testing import FakeModel

QUESTION = "Which planet is the largest?"
OPTIONS = ["Mars", "Jupiter", "Venus", "Saturn"]
IN_DEBATE = "The discussion so far"


def says(letter):
    return f"The answer is ({letter})."


def voters(letters):
    """One fake for each letter, named a0, a1 and so on."""
    return {f"a{place}": FakeModel(says(letter)) for place, letter in enumerate(letters)}


def replies(*samples):
    """Responses for `pool`: each argument is one agent's letters."""
    return {f"a{place}": [says(letter) for letter in letters] for place, letters in enumerate(samples)}


def swayed(first, later):
    """A fake that changes its answer once it has heard the others."""
    return FakeModel({IN_DEBATE: says(later), "": says(first)})


def signed(*names):
    """Fakes whose replies can be found in other agents' prompts."""
    return {name: FakeModel(f"Words of <{name}>. {says('B')}") for name in names}


def heard_by(model, names):
    return {name for name in names if any(f"<{name}>" in prompt for prompt in model.prompts)}
