"""Running a one-round method on replies that were recorded before."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from mapop_graphs.named import PROTOCOLS
from mapop_graphs.protocol import Protocol, as_protocol, is_protocol_file
from mapop_tools import prompts
from mapop_tools.errors import unknown
from mapop_tools.pooling.aggregators import AGGREGATORS
from mapop_tools.pooling.evidence import Evidence
from mapop_tools.pooling.verdict import Rules
from mapop_tools.profiles.examples import Example
from mapop_tools.reading.turns import score_turns, with_readings
from mapop_tools.records.decision import Decision
from mapop_tools.records.turn import Turn, Usage
from mapop_tools.sampling.base import Progress, fixed, next_wave
from mapop_tools.tokens import estimate_tokens


def as_method(method: Any) -> Protocol:
    """A protocol from a protocol, its name or file, or an aggregator."""
    if isinstance(method, str) and method not in PROTOCOLS and not is_protocol_file(method):
        if method not in AGGREGATORS:
            raise unknown("method", method, {**PROTOCOLS, **AGGREGATORS})
        return Protocol(aggregate=method)
    return Protocol(aggregate=method) if callable(method) else as_protocol(method)


def narrowed(example: Example, agents: Collection[str] | None = None, samples: int | None = None) -> Example:
    """An example with only some agents and their first samples, each turn with a cost."""
    evidence = example.evidence
    asked = estimate_tokens(prompts.text_of(prompts.prompt(evidence.question)))

    def costed(turn: Turn) -> Turn:
        if turn.usage.calls:
            return turn
        written = estimate_tokens(turn.thinking + turn.text)
        return turn.model_copy(
            update={"usage": Usage(calls=1, input_tokens=asked, output_tokens=written, estimated=True)}
        )

    turns = [
        costed(turn)
        for turn in evidence.transcript
        if (agents is None or turn.agent in agents) and (samples is None or turn.sample < samples)
    ]
    voters = [voter for voter in evidence.voters if agents is None or voter in agents]
    return replace(example, evidence=Evidence(evidence.question, turns, voters=voters))


def _drawn(protocol: Protocol, rules: Rules, evidence: Evidence) -> Sequence[Turn]:
    """The recorded samples that the protocol would have asked for, in their waves."""
    sampling = protocol.strategies["sampling"]
    if sampling is fixed:
        return evidence.transcript
    recorded = evidence.opening.final
    samples, turns = max(map(len, recorded.values()), default=0), list[Turn]()
    for wave in range(samples * len(recorded)):
        progress = Progress(evidence.only(turns, rules.profile), list(recorded), samples, wave)
        more = [
            turn.model_copy(update={"wave": wave})
            for agent, count in next_wave(sampling, progress).items()
            for turn in recorded[agent][samples - progress.left[agent] :][:count]
        ]
        if not more:
            break
        turns += more
    return turns


def replay(protocol: Protocol, rules: Rules, example: Example) -> Decision:
    """The decision that a method would have made."""
    question, turns = example.evidence.question, _drawn(protocol, rules, example.evidence)
    return rules.decide(
        question, with_readings(turns, score_turns(protocol.strategies["scorer"], question, turns))
    )
