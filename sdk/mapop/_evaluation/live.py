"""Asking a panel labelled questions, and keeping its replies as records."""

import asyncio
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mapop._evaluation.comparison import Evaluation, result_of
from mapop._panel import Panel
from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key
from mapop_tools.loop import run_sync
from mapop_tools.profiles.examples import examples_of, gold_text, question_of
from mapop_tools.profiles.fitting import FEWEST_RECORDS, fit
from mapop_tools.profiles.profile import Profile
from mapop_tools.records.question import Question
from mapop_tools.records.turn import Turn

_IN_FLIGHT = 16
_PILOT_PATHS = 4
_OPENING = b'{"key": '


def _distinct_options(question: Question) -> dict[str, str] | None:
    """Published benchmarks repeat an option now and then; a panel is shown it once."""
    if question.options is None:
        return None
    notes = question.descriptions or ("",) * len(question.options)
    return {option.strip(): note for option, note in zip(question.options, notes, strict=True)}


def _stored(path: Path | None) -> dict[str, dict[str, Any]]:
    if path is None or not path.exists():
        return {}
    *lines, unfinished = path.read_bytes().split(b"\n")
    try:
        stored = {row["key"]: row for row in map(json.loads, lines)}
        if not _OPENING.startswith(unfinished[: len(_OPENING)]):
            raise ValueError
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{path} holds something other than saved replies. Save to another file.") from None
    # A killed run may leave half a line.
    os.truncate(path, path.stat().st_size - len(unfinished))
    return stored


def record(
    panel: Panel,
    questions: Iterable[Mapping[str, Any]],
    *,
    save: str | Path | None = None,
    on_done: Callable[[], None] = lambda: None,
) -> list[dict[str, Any]]:
    """Ask a panel every question, and return records for `fit`, `evaluate` and `diagnose`.

    With `save`, each record is added to that JSONL file as it finishes, and is reused by a later run.
    """
    jobs = []
    for number, row in enumerate(questions, 1):
        try:
            question = question_of(row)
            panel.check(question.text, _distinct_options(question))
            jobs.append((question, gold_text(question, row.get("answer"))))
        except UsageError as error:
            raise UsageError(f"Question {number}: {error}") from None
    path = None if save is None else Path(save)
    try:
        stored, opened = _stored(path), path.open("a", encoding="utf-8") if path else nullcontext()
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    slots = asyncio.Semaphore(_IN_FLIGHT)

    async def ask(question: Question, gold: str | None) -> dict[str, Any]:
        key = content_key(panel.fingerprint, question.model_dump(), gold)
        if key not in stored:
            async with slots:
                decision = await panel.adecide(
                    question.text, _distinct_options(question), subject=question.subject
                )
            stored[key] = {"key": key, **decision.to_record(gold and gold.strip())}
            if file and decision.reason != "no-quorum" and not decision.stopped:
                print(json.dumps(stored[key]), file=file, flush=True)
        on_done()
        return stored[key]

    async def ask_all() -> list[dict[str, Any]]:
        return await asyncio.gather(*(ask(*job) for job in jobs))

    with opened as file:
        return run_sync(ask_all())


def pilot(
    agents: Any, questions: Sequence[Mapping[str, Any]], *, samples: int = _PILOT_PATHS, **settings: Any
) -> Profile:
    """The paper's pilot: four paths on each of 50 to 100 labelled questions, fitted into a profile."""
    if len(questions) < FEWEST_RECORDS:
        raise UsageError(f"Too few questions: a pilot needs {FEWEST_RECORDS}, and 50 to 100 is better.")
    return fit(record(Panel(agents, samples=samples, **settings), questions))


def evaluate_live(
    panels: Mapping[str, Panel],
    questions: Sequence[Mapping[str, Any]],
    *,
    save: str | Path | None = None,
    on_done: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Ask each panel the labelled questions, and compare them. The first is the baseline.

    `save` is a folder for each panel's records, from which a later run resumes.
    """
    labelled = [row for row in questions if row.get("answer") not in (None, "")]
    if not labelled or not panels:
        raise UsageError("Give at least one panel, and questions with an 'answer' to measure against.")
    if save is not None:
        Path(save).mkdir(parents=True, exist_ok=True)
    results = {}
    for name, panel in panels.items():
        path = None if save is None else Path(save) / f"{re.sub(r'[^A-Za-z0-9-]', '_', name)}.jsonl"
        records = record(panel, labelled, save=path, on_done=on_done)
        examples = examples_of(records)
        decisions = [
            panel._setup.rules.decide(
                example.evidence.question, list(map(Turn.model_validate, row["transcript"]))
            )
            for example, row in zip(examples, records, strict=True)
        ]
        results[name] = result_of(name, decisions, examples)
    return Evaluation(results, examples)
