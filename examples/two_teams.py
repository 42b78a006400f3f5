"""Two teams and a judge, compared with voting. Put real models in place of the fakes."""

from mapop import Panel, Protocol
from mapop.testing import FakeModel

sure, unsure = FakeModel("The answer is (B)."), FakeModel("The answer is (A).")
agents = {"red1": sure, "red2": sure, "blue1": unsure, "blue2": unsure, "chair": sure}
teams = {"red1": ["red2"], "red2": ["red1"], "blue1": ["blue2"], "blue2": ["blue1"]}
for name, protocol in {"debate": Protocol(rounds=3, topology=teams, judge="chair"), "vote": "vote"}.items():
    decision = Panel(agents, protocol=protocol).decide("Which is larger?", ["Mars", "Jupiter"])
    print(f"{name}: {decision.answer} at {decision.confidence:.0%}, in {decision.usage.calls} calls")
