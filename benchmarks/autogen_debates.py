"""The peer's side of benchmarks/speed.py: debates on AutoGen's GraphFlow, in AutoGen's own environment.

Each agent sees only the round before, as under mapop's `last-round`. Prints the debates a second.
"""

import asyncio
import itertools
import sys
import time

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_ext.models.openai import OpenAIChatCompletionClient


async def main(url: str, agents: int, rounds: int, debates: int, in_flight: int) -> None:
    abilities = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), False)
    client = OpenAIChatCompletionClient(
        model="m", base_url=url, api_key="none", model_info={**abilities, "family": "unknown"}
    )

    def team() -> GraphFlow:
        builder = DiGraphBuilder()
        layers = [
            [
                AssistantAgent(
                    f"a{agent}_r{round_}", client, model_context=BufferedChatCompletionContext(agents)
                )
                for agent in range(agents)
            ]
            for round_ in range(rounds)
        ]
        for agent in itertools.chain(*layers):
            builder.add_node(agent)
        for earlier, later in itertools.pairwise(layers):
            for edge in itertools.product(earlier, later):
                builder.add_edge(*edge)
        return GraphFlow(builder.get_participants(), builder.build())

    async def work(flow: GraphFlow, count: int) -> None:
        for _ in range(count):
            result = await flow.run(task="Which planet is the largest? (A) Mars (B) Jupiter")
            assert len(result.messages) == 1 + agents * rounds
            await flow.reset()

    # Teams are built and warmed outside the timing, as mapop's panel is.
    teams = [team() for _ in range(in_flight)]
    await work(teams[0], 1)
    start = time.perf_counter()
    await asyncio.gather(*(work(flow, debates // in_flight) for flow in teams))
    print(debates / (time.perf_counter() - start))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
