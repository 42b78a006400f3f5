"""The plots of a report and of a diagnosis."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from mapop._evaluation.metrics import Result

if TYPE_CHECKING:
    from mapop._evaluation.diagnosis import Diagnosis

# Names come from users, and a dollar sign in one must not start a formula.
_as_text = rc_context(
    {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
)
_MOST_LINES = 10


def _drawn(figure: Figure, kind: str = "svg") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=130)
    return buffer.getvalue()


def _axes(title: str, across: str, up: str, size: tuple[float, float] = (5.2, 3.8)) -> Any:
    axes = Figure(size, layout="constrained").subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    return axes


@_as_text
def reliability_diagram(result: Result) -> bytes:
    """Accuracy against confidence. A dot's area shows how many questions it holds."""
    axes = _axes(f"{result.name}\nECE {result.ece:.3f}", "Confidence", "Accuracy", (2.6, 2.8))
    confidence, accuracy, sizes = result.reliability()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.scatter(confidence, accuracy, 8 + 300 * sizes / sizes.sum(), alpha=0.8, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return _drawn(axes.figure)


@_as_text
def risk_plot(results: Sequence[Result]) -> bytes:
    """The error among the answers, as ever less confident ones are let through."""
    axes = _axes("Risk against coverage", "Share of questions answered", "Error among those answered")
    lines = [axes.plot(*result.risk_curve(), marker=".", markersize=2)[0] for result in results[:_MOST_LINES]]
    axes.legend(lines, [result.name for result in results[:_MOST_LINES]], frameon=False)
    axes.set(xlim=(0, 1), ylim=(0, None))
    return _drawn(axes.figure)


@_as_text
def cost_plot(results: Sequence[Result]) -> bytes:
    """Accuracy against tokens."""
    axes = _axes("Accuracy against cost", "Tokens for one question", "Accuracy")
    dots = [axes.scatter(result.usage.tokens / len(result.decisions), result.accuracy) for result in results]
    axes.legend(dots[:_MOST_LINES], [result.name for result in results[:_MOST_LINES]], frameon=False)
    axes.set_xlim(0, 1.1 * axes.get_xlim()[1])
    return _drawn(axes.figure)


@_as_text
def diagnosis_plot(diagnosis: "Diagnosis", kind: str) -> bytes:
    """What each further call is worth, and which agents say the same."""
    figure = Figure((11, 4.4), layout="constrained")
    calls, agreement = figure.subplots(1, 2)
    calls.plot(
        range(1, len(diagnosis.regrets) + 1), [100 * regret for regret in diagnosis.regrets], marker="."
    )
    enough = sum(diagnosis.recommended.values())
    calls.axvline(enough, linestyle=":", color="grey", label=f"enough: {enough} calls")
    calls.legend(frameon=False)
    calls.set(
        title="Where more calls stop paying",
        xlabel="Calls, most telling first",
        ylabel="Points lost against using every sample",
    )
    names = list(diagnosis.profile.agents)
    table = [
        [agent.agreement.get(other, 1.0) for other in names] for agent in diagnosis.profile.agents.values()
    ]
    figure.colorbar(agreement.imshow(table, vmin=0, vmax=1, cmap="Blues"))
    agreement.set_title("How often two agents agree")
    agreement.set_yticks(
        range(len(names)), [f"{name[:36]}  {number}" for number, name in enumerate(names, 1)]
    )
    agreement.set_xticks(range(len(names)), [str(number) for number in range(1, len(names) + 1)])
    return _drawn(figure, kind)
