"""Text for reading checks: it reads like a debate, and its facts cannot be guessed."""

from random import Random

_NAMES = ("the baker", "the nurse", "the driver", "the clerk", "the farmer", "the owner", "the student")
_THINGS = ("crates", "tickets", "samples", "lamps", "bricks", "letters", "apples", "cables", "barrels")
_PLACES = ("harbour", "clinic", "market", "library", "orchard", "factory", "station", "museum")
_SENTENCES = (
    "First {name} counts {a} {things} at the {place}, and then buys {b} more.",
    "The total is {a} + {b} = {total}, so option ({option}) cannot be right.",
    "I disagree, because the {place} only had room for {a} {things}.",
    "If each of the {things} costs ${b}, then {name} pays {a} * {b} = {product} dollars.",
    "The second reply forgets that {b}% of the {things} were sent back to the {place}.",
    "That leaves {total} - {a} = {b} {things}, which points to option ({option}).",
    "Nothing in the question says that {name} ever went to the {place}.",
    "Checking the units again, the {things} weigh {a}.{b} kilograms in all.",
    "It is more likely that {name} sold the {things} before the {place} closed.",
)


def sample_text(characters: int) -> str:
    """At least this much text, the same on every run."""
    random, text = Random(0), ""
    while len(text) < characters:
        for sentence in random.sample(_SENTENCES, len(_SENTENCES)):
            a, b = random.randint(12, 480), random.randint(2, 95)
            text += " " + sentence.format(
                name=random.choice(_NAMES),
                things=random.choice(_THINGS),
                place=random.choice(_PLACES),
                option=random.choice("ABCDE"),
                a=a,
                b=b,
                total=a + b,
                product=a * b,
            )
    return text.strip()
