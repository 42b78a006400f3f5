"""Comparing formulas with math-verify, from any thread and in bounded time."""

import atexit
import cmath
import json
import os
import re
import subprocess
import sys
import threading
from functools import lru_cache
from typing import Any

from mapop_tools.reading import maths_worker

_TO_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (
            r"(?:(?<![\\a-z])sqrt|√) ?(?:\(([^()]{1,99})\)|\{([^{}]{1,99})\}|(\d{1,30}|[a-z]\b))",
            r"\\sqrt{\1\2\3}",
        ),
        (r"(?<![\\A-Za-z])(pi|sin|cos|tan|log|ln)(?![A-Za-z])", r"\\\1"),
        (r"π", r"\\pi "),
        (r"∞|(?<![\\a-z])infinity", r"\\infty "),
        (r"[*×·]", r"\\cdot "),
        (r"≤|<=", r"\\le "),
        (r"≥|>=", r"\\ge "),
        (r"²", "^2"),
        (r"³", "^3"),
        (r"\^\(([^()]{1,99})\)|\^(-?\d{1,30})", r"^{\1\2}"),
        (r",? and ", ", "),
    )
]
_LATEX_ONLY = re.compile(r"[-+/^=<>(){}\[\],.|!&_\\ A-Za-z0-9]{1,300}")
_WORD = re.compile(r"(?<![\\A-Za-z])(?<!\\begin\{)(?<!\\end\{)[A-Za-z]{4}|__")
# Towers of powers, huge exponents and huge factorials would only use up the time limit.
_ENORMOUS = re.compile(r"\^\{[^}]*\^\{[^}]*\^|\^\{\d+\}\^|\^\{-?\d{6}|\d{6}!|!\)?!")


class _Worker:
    """The child process, started on first use and again after it has given up on a formula."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Any = None
        self._parent = 0
        atexit.register(self._close)

    def ask(self, *formulas: str) -> Any:
        """The worker's reply, or False if it ran out of time."""
        with self._lock:
            if self._process is None or self._parent != os.getpid() or self._process.poll() is not None:
                self._start()
            print(json.dumps(formulas), file=self._process.stdin, flush=True)
            try:
                reply = self._process.stdout.readline()
            except BaseException:
                # A reply left in the pipe would be taken for the next request's.
                self._close()
                raise
            if not reply:
                self._close()
            return json.loads(reply or "false")

    def _start(self) -> None:
        self._close()
        self._parent = os.getpid()
        self._process = subprocess.Popen(
            [sys.executable, "-P", maths_worker.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def _close(self) -> None:
        if self._process is not None and self._parent == os.getpid():
            self._process.kill()
            self._process.communicate()
        self._process = None


_worker = _Worker()


@lru_cache(maxsize=4096)
def as_latex(answer: str) -> str | None:
    """An answer as LaTeX, or None if it is not a formula that can be compared."""
    for pattern, replacement in _TO_LATEX:
        answer = pattern.sub(replacement, answer[:400])
    is_formula = (
        _LATEX_ONLY.fullmatch(answer) and re.search(r"[\d\\+^=/]", answer) and not _WORD.search(answer)
    )
    return answer if is_formula and not _ENORMOUS.search(answer) else None


def same_formula(first: str, second: str) -> bool:
    """Whether two formulas from `as_latex` are equal. One that takes too long equals nothing else."""
    a, b = _ask(first), _ask(second)
    if a is False or b is False:
        return False
    if a is not True and b is not True and not cmath.isclose(complex(*a), complex(*b), rel_tol=1e-5):
        return False
    return bool(_ask(*sorted((first, second))))


@lru_cache(maxsize=16384)
def _ask(*formulas: str) -> Any:
    return _worker.ask(*formulas)
