"""The wall time of a live local debate, three agents by five rounds, with each history.

No history at all is the ceiling: no way of shortening the history can be faster.

python -m benchmarks.history_speed DATA_FOLDER [--debates N] [--max-tokens N] [--model NAME] [--no-pages]
"""

import time
from collections import Counter
from typing import Any

from benchmarks.common import print_table, seconds
from benchmarks.history_replay import AGENTS, READER, ROUNDS, arguments, debates
from mapop import Agent, Panel, Protocol
from mapop.history import TILE, DebateOCR, Page, paginate, render


class Watched(DebateOCR):
    """Notes the pages that it encodes, so that drawing them can be timed apart."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.pages: set[Page] = set()

    def part(self, agent: Agent, page: Page) -> dict[str, Any]:
        self.pages.add(page)
        return super().part(agent, page)


def main() -> None:
    """Run each question under each history in turn."""
    parser = arguments(__doc__, debates=3)
    parser.add_argument("--model", default=READER)
    parser.add_argument("--max-tokens", type=int, default=160)
    parser.add_argument("--no-pages", action="store_true", help="For a model that has no adapter.")
    options = parser.parse_args()
    agents = [Agent(options.model, temperature=0.7, max_tokens=options.max_tokens) for _ in range(AGENTS)]
    pages = Watched(options.adapter or (), select="digest", min_read_back=0)
    histories = {"full": "full", "digest": "digest", "debate-ocr, digest": pages, "none": lambda hearing: ""}
    if options.no_pages:
        del histories["debate-ocr, digest"]
    else:
        pages.part(agents[0], paginate("Loads the encoder.", TILE)[0])
    totals = {name: Counter[str]() for name in histories}
    Panel(agents[:1], samples=1).decide("What is 2 + 2?")
    for index, debate in enumerate(debates(options.data)[: options.debates]):
        for place, (name, history) in enumerate(histories.items()):
            # A seed for each row, so that none finds another's replies in the model's prefix cache.
            protocol = Protocol(rounds=ROUNDS, history=history, aggregate="vote")
            panel = Panel(agents, protocol=protocol, seed=index * len(histories) + place)
            start = time.perf_counter()
            usage = panel.decide(debate.row["question"], debate.row["options"]).usage
            totals[name].update(
                seconds=time.perf_counter() - start, read=usage.input_tokens, written=usage.output_tokens
            )
    print_table(
        ("History", "Input tokens", "Output tokens", "Seconds", "Speed against full"),
        (
            (
                name,
                f"{total['read']:,}",
                f"{total['written']:,}",
                f"{total['seconds']:.1f}",
                f"{totals['full']['seconds'] / total['seconds']:.2f}x",
            )
            for name, total in totals.items()
        ),
    )
    if options.no_pages:
        return
    drawing = seconds(lambda: [render(paginate(page.text, TILE)[0]) for page in pages.pages])
    share = drawing / totals["debate-ocr, digest"]["seconds"]
    print(
        f"\nLaying out and drawing {len(pages.pages)} pages: {drawing:.2f} s, {share:.2%} of their debates."
    )


if __name__ == "__main__":
    main()
