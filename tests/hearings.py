"""Debates for the history tests."""

import base64
import io

from PIL import Image

from mapop import Agent, Reading, Turn
from mapop.axes import Question
from mapop.history import Hearing
from mapop.testing import FakeModel

QUESTION = Question(
    text="Six crates hold 12 pears each. Nine rot. How many are left?", options=("63", "72", "81")
)


def long_reply(topic, sentences=60):
    return " ".join(f"Point {index} on {topic} is that {index * 7} pears stay." for index in range(sentences))


def said(agent, round, text, answer=0):
    return Turn(agent=agent, round=round, text=text, reading=Reading(answer=answer))


def hearing(*turns, listener=None, question=QUESTION):
    return Hearing(question, listener or Agent(FakeModel(""), name="ann"), turns[-1].round + 1, turns, None)


def seeing(model_name=None):
    return Agent(FakeModel("", model_name=model_name), name="ann", vision=True)


def words_of(view):
    return view if isinstance(view, str) else "".join(part.get("text", "") for part in view)


def images_of(view):
    urls = [] if isinstance(view, str) else [part["image_url"]["url"] for part in view if "image_url" in part]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]
