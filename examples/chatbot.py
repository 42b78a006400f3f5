"""A chatbot that answers when its models agree, and says so when they do not."""

from langchain_core.messages import BaseMessage, HumanMessage

from mapop import Panel
from mapop.testing import FakeModel


def stand_in(moons: int) -> FakeModel:
    """A fake in place of a model such as "openai:gpt-4.1-mini"."""
    return FakeModel({"moons": f"The answer is {moons}.", "largest planet": "The answer is Jupiter."})


bot = Panel([stand_in(79), stand_in(95), stand_in(67)], min_confidence=0.6).as_chat_model()

history: list[BaseMessage] = []
for said in ("Which is the largest planet?", "How many moons does it have?"):
    history.append(HumanMessage(said))
    history.append(reply := bot.invoke(history))
    print(f"You: {said}\nBot: {reply.text} (confidence {reply.response_metadata['confidence']:.0%})")
