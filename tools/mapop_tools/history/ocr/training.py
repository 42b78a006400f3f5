"""Training an adapter to make a frozen reader write out a page's text."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING

from mapop_tools.backends.base import Message
from mapop_tools.backends.local.card import canonical
from mapop_tools.errors import UsageError
from mapop_tools.hashing import content_key
from mapop_tools.history.digest import Digest
from mapop_tools.history.excerpt import excerpt
from mapop_tools.history.notation import is_prose
from mapop_tools.history.ocr.adapter_file import (
    SAM,
    TOWER,
    AdapterInfo,
    adapter_info,
    default_path,
    load_adapter,
    save_adapter,
)
from mapop_tools.history.ocr.tasks import OPENING_TOKENS, UNFINISHED, Task, copies, debate_task, embedded
from mapop_tools.history.pages.flow import flowed, suits_a_page
from mapop_tools.history.pages.layout import TILE, Page, paginate
from mapop_tools.history.pages.reading import read_back, reading_test
from mapop_tools.limits import check_count

if TYPE_CHECKING:
    from torch import Tensor

    from mapop_tools.history.ocr.adapter import Adapter
    from mapop_tools.history.ocr.encoder import PageEncoder
    from mapop_tools.history.ocr.reader import Reader

MAX_PAGES = 20_000
NECK_PAGES = 12
DIGEST_SHARE = 0.5
HELD_OUT_ONE_IN = 8
TEST_BATCH = 32
SECONDS_BETWEEN_SAVES = 30


def train_adapter(
    reader: str,
    texts: Iterable[str],
    *,
    out: str | Path | None = None,
    pages: int = 500,
    steps: int = 800,
    batch_size: int = 2,
    learning_rate: float = 5e-4,
    debate_share: float = 0.15,
    test_pages: int = 24,
    resume: bool = False,
    sam: str = SAM,
    tower: str = TOWER,
    seed: int = 0,
    progress: Callable[[str], None] = lambda message: None,
) -> AdapterInfo:
    """Train the adapter for a reader, a Hugging Face name or folder, on texts like those of its debates.

    It is saved to `out`, by default where `history="debate-ocr"` finds it. `resume` trains that file further.
    One text in eight is held out, and the figures returned come from those.
    """
    check_count("pages", pages, MAX_PAGES, least=2)
    check_count("steps", steps, 10_000_000, least=0)
    check_count("batch_size", batch_size, 1024)
    check_count("test_pages", test_pages, MAX_PAGES, least=2)
    if not 0 < learning_rate < 1:
        raise UsageError(f"learning_rate must be between 0 and 1, not {learning_rate!r}.")
    if not 0 <= debate_share < 1:
        raise UsageError(f"debate_share must be at least 0 and under 1, not {debate_share!r}.")
    reader = canonical(reader.removeprefix("local:").removeprefix("vllm:"))
    path = Path(out).expanduser() if out else default_path(reader)
    _check_destination(path, reader, resume)
    training, test = _split(texts, pages, test_pages)

    import torch

    from mapop_tools.history.ocr.encoder import page_encoder
    from mapop_tools.history.ocr.reader import Reader
    from mapop_tools.history.ocr.start import new_adapter

    model = Reader(reader)
    if resume:
        adapter = load_adapter(path).to(model.device)
        encoder = page_encoder(adapter.info.sam, adapter.info.tower)
    else:
        progress("Fitting the neck")
        encoder = page_encoder(canonical(sam), canonical(tower))
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            adapter = new_adapter(encoder, model, training[: min(NECK_PAGES, max(2, pages // 4))])
    # The neck is fitted to reproduce the tower's own patches, so training saves time by using those.
    examples = []
    for page in training if steps else ():
        examples.append((encoder.features(page, None).cpu(), page.lines))
        progress(f"Encoded page {len(examples)} of {len(training)}")
    random = Random(f"{seed} {adapter.info.steps}")
    batches = (
        [_lesson(model, examples, debate_share, random) for _ in range(batch_size)] for _ in range(steps)
    )
    saved = time.monotonic()
    for step, loss in enumerate(_descend(adapter, model, batches, steps, learning_rate), start=1):
        progress(f"Step {step} of {steps}: loss {loss:.3f}")
        adapter.info = adapter.info.model_copy(update={"steps": adapter.info.steps + 1, "test_pages": 0})
        if step == steps or time.monotonic() - saved > SECONDS_BETWEEN_SAVES:
            save_adapter(adapter, path)
            saved = time.monotonic()
    progress(f"Testing on {len(test)} unseen pages")
    with torch.no_grad():
        adapter.info = adapter.info.model_copy(update=_measure(adapter, encoder, model, test))
    save_adapter(adapter, path)
    return adapter.info


def _check_destination(path: Path, reader: str, resume: bool) -> None:
    """Refuse now what would otherwise fail, or destroy a file, after the training."""
    if resume and (trained_for := adapter_info(path).reader) != reader:
        raise UsageError(f"The adapter {path} is for {trained_for}, not {reader}.")
    if not resume and path.exists():
        raise UsageError(f"{path} exists. Resume it to train it further, or delete it, or name another file.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"Cannot write to {folder}. Name another file for the adapter.")


def _split(texts: Iterable[str], pages: int, test_pages: int) -> tuple[list[Page], list[Page]]:
    """A text's side depends only on its content, so a resumed run never tests on what it trained on."""
    if isinstance(texts, str):
        raise UsageError("texts must be a list of texts, such as replies or paragraphs, not one string.")
    sides: tuple[list[str], list[str]] = [], []
    for key, text in sorted({content_key(text): text for text in texts}.items()):
        sides[int(key, 16) % HELD_OUT_ONE_IN == 0].append(text)
    training, test = _full_pages(sides[0], pages), _full_pages(sides[1], test_pages)
    if min(len(training), len(test)) < 2:
        raise UsageError("There is too little text to train and test on. Give at least a hundred paragraphs.")
    return training, test


def _full_pages(texts: list[str], count: int) -> list[Page]:
    wanted, taken = (count + 1) * 1000, []  # A page holds fewer characters than this.
    random = Random(0)
    for whole in texts:
        # Digests have gaps and no layout, and a reader that never saw one misreads them.
        text = excerpt(whole, "", "", Digest.characters).text if random.random() < DIGEST_SHARE else whole
        if not (suits_a_page(text) and is_prose(text)):
            continue
        taken.append(flowed(f"agent{random.randrange(10)}, round {random.randint(1, 9)}", text[:wanted]))
        wanted -= len(taken[-1])
        if wanted <= 0:
            break
    return paginate(" ".join(taken), TILE)[:-1][:count]


def _sample(examples: Sequence[tuple["Tensor", tuple[str, ...]]], random: Random) -> tuple["Tensor", str]:
    """The top of one page above the bottom of another, sometimes cut short.

    Spliced pages cannot be learnt by heart, and teach the reader to follow the page where the text is
    not what it expects.
    """
    import torch

    (top, top_lines), (bottom, bottom_lines) = random.choices(examples, k=2)
    seam = random.randint(1, len(top_lines))
    end = len(top_lines) if random.random() < 0.75 else random.randint(2, len(top_lines))
    text = "".join((top_lines[:seam] + bottom_lines[seam:])[:end])
    return torch.cat([top[:seam], bottom[seam:]])[:end], text.strip()


def _lesson(
    reader: "Reader",
    examples: Sequence[tuple["Tensor", tuple[str, ...]]],
    debate_share: float,
    random: Random,
) -> tuple["Tensor", Task, str]:
    """A page, what the reader is asked, and the reply to learn.

    Trained only to write pages out, a reader does so whatever it is asked. So some pages come in a debate,
    where it should start its reply as it does when given their text.
    """
    features, text = _sample(examples, random)
    if random.random() >= debate_share:
        return features, reading_test, text
    task = debate_task(random)
    (opening,) = reader.reply([task({"type": "text", "text": text})], OPENING_TOKENS)
    return features, task, opening.strip() + UNFINISHED


def _descend(
    adapter: "Adapter",
    reader: "Reader",
    batches: Iterable[list[tuple["Tensor", Task, str]]],
    steps: int,
    learning_rate: float,
) -> Iterator[float]:
    """Take a step for each batch, and yield its loss."""
    import torch

    groups = [
        {"params": [*adapter.up.parameters(), *adapter.down.parameters()], "lr": learning_rate * 4},
        {"params": adapter.direct.parameters(), "lr": learning_rate / 2},
        {"params": [adapter.marks], "lr": learning_rate * 10},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 10, 1 - step / max(steps, 1))
    )
    for batch in batches:
        prompts = [task(embedded(adapter(page.to(reader.device)))) for page, task, _ in batch]
        loss = reader.loss(prompts, [reply for _, _, reply in batch]).mean()
        if not math.isfinite(loss.item()):
            raise UsageError("Training diverged. Use a lower learning rate.")
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(adapter.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        yield loss.item()


def _measure(
    adapter: "Adapter", encoder: "PageEncoder", reader: "Reader", pages: list[Page]
) -> dict[str, float]:
    """Read unseen pages through the whole encoder."""
    shown = [embedded(adapter(encoder.features(page, adapter.neck))) for page in pages]
    texts, prompts = [page.text for page in pages], list(map(reading_test, shown))
    others = prompts[len(pages) // 2 :] + prompts[: len(pages) // 2]
    right, wrong = (
        [reader.loss([messages], [text]).item() for messages, text in zip(side, texts, strict=True)]
        for side in (prompts, others)
    )
    lengths = [len(reader.tokens_of(text)) for text in texts]

    def replies(asked: list[list[Message]], max_tokens: int) -> list[str]:
        starts = range(0, len(asked), TEST_BATCH)
        return [
            text for start in starts for text in reader.reply(asked[start : start + TEST_BATCH], max_tokens)
        ]

    written = replies(prompts, max(lengths) * 5 // 4)
    random = Random(0)
    openings = replies([debate_task(random)(page) for page in shown], OPENING_TOKENS)
    return {
        "test_pages": len(pages),
        "right_page_loss": fmean(right),
        "wrong_page_loss": fmean(wrong),
        "right_page_wins": sum(ours < other for ours, other in zip(right, wrong, strict=True)),
        "read_back": fmean(map(read_back, texts, written)),
        "compression": sum(lengths) / sum(len(page["tensor"]) for page in shown),
        "on_task": 1 - fmean(map(copies, texts, openings)),
    }
