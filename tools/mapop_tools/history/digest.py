"""The debate's state of play, with no model call."""

from dataclasses import dataclass

from mapop_tools.history.base import Hearing
from mapop_tools.history.excerpt import excerpt
from mapop_tools.history.ledger import ledger
from mapop_tools.history.text import latest, quoted
from mapop_tools.limits import MAX_TEXT_CHARS, check_count
from mapop_tools.records.turn import Turn


@dataclass(frozen=True)
class Digest:
    """Who answered what, and the best argument made so far for each answer that someone still holds."""

    characters: int = 300
    """The longest that one argument may be."""

    def __post_init__(self) -> None:
        check_count("characters", self.characters, MAX_TEXT_CHARS, least=40)

    def __call__(self, hearing: Hearing) -> str:
        return f"{ledger(hearing)}\n\n{quoted(self.arguments(hearing), hearing.listener.name)}"

    def arguments(self, hearing: Hearing) -> list[Turn]:
        """One shortened turn for each answer, and one for each speaker who commits to none, such as a critic.

        All rounds compete, since a late reply often only agrees with an early one.
        """
        current = latest(hearing.turns)
        rivals = [
            [turn for turn in hearing.turns if turn.answer == answer]
            for answer in dict.fromkeys(turn.answer for turn in current if turn.answer is not None)
        ]
        rivals += [[turn] for turn in {turn.agent: turn for turn in current if turn.answer is None}.values()]
        return sorted(
            (self._best(turns, hearing) for turns in rivals), key=lambda turn: (turn.round, turn.stage)
        )

    def _best(self, turns: list[Turn], hearing: Hearing) -> Turn:
        question, answer = hearing.question, turns[0].answer
        claim = "" if answer is None else question.show(answer)
        turn, best = max(
            ((turn, excerpt(turn.text, question.text, claim, self.characters)) for turn in turns),
            # The text breaks ties, so that the order of the agents never does.
            key=lambda pair: (pair[1].worth, pair[1].text),
        )
        return turn.model_copy(update={"text": best.text})
