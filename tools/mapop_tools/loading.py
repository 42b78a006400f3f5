"""What every loader of a torch model shares."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.RLock()


@contextmanager
def loading() -> Iterator[None]:
    """Load one model at a time, as transformers changes process-wide state meanwhile, and do it quietly.

    Download bars and errors still show.
    """
    with _lock:
        from transformers import logging

        verbosity = logging.get_verbosity()
        hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
        logging.set_verbosity_error()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            logging.set_tqdm_hook(hook)


def fastest_dtype() -> Any:
    """bfloat16 where the hardware multiplies it natively. Elsewhere it is emulated, and float32 wins."""
    import torch

    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
