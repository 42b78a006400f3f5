"""An evaluation as one HTML file, with no script and nothing fetched."""

import base64

import jinja2

from mapop._evaluation import plots
from mapop._evaluation.comparison import COLUMNS, Evaluation

_MOST_TRANSCRIPTS = 100
_MOST_DIAGRAMS = 24


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def report(evaluation: Evaluation) -> str:
    """The page. Transcripts come in the order that most needs reading: the last method's surest mistakes."""
    results = list(evaluation.results.values())
    last = results[-1]
    order = sorted(range(len(evaluation.examples)), key=lambda at: (last.right[at], -last.confidence[at]))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("mapop._evaluation", "."), autoescape=True)
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        columns=COLUMNS,
        results=results,
        diagrams={
            result.name: _address(plots.reliability_diagram(result)) for result in results[:_MOST_DIAGRAMS]
        },
        risk=_address(plots.risk_plot(results)),
        cost=_address(plots.cost_plot(results)),
        shown=order[:_MOST_TRANSCRIPTS],
    )
