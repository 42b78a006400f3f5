"""The events that `Panel.events` yields, and that a panel's graph writes to its `custom` stream."""

from mapop_graphs.events import DecisionEvent, Event, RoundEvent, TokenEvent, TurnEvent, WaveEvent

__all__ = ["DecisionEvent", "Event", "RoundEvent", "TokenEvent", "TurnEvent", "WaveEvent"]
