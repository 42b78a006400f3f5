"""A question as the agents see it."""

from string import ascii_uppercase

from pydantic import BaseModel, ConfigDict

Answer = int | str
"""An option's index, or the text of an open answer."""


def label(index: int) -> str:
    """The label shown for an option: A to Z, then AA, AB and so on."""
    higher, last = divmod(index, 26)
    return (label(higher - 1) if higher else "") + ascii_uppercase[last]


class Question(BaseModel):
    """A question and its options, as text."""

    model_config = ConfigDict(frozen=True)

    text: str
    options: tuple[str, ...] | None = None
    """None for an open question."""
    descriptions: tuple[str, ...] | None = None
    """One for each option, shown beside it; some may be empty."""
    subject: str | None = None
    """A topic that a profile may have learnt weights for."""

    def show(self, answer: Answer) -> str:
        """An answer as a prompt or a report names it, such as `(B) Jupiter`."""
        if self.options is not None and isinstance(answer, int):
            return f"({label(answer)}) {self.options[answer]}"
        return str(answer)
