"""The process in which math-verify runs, answering one line of JSON with another.

Symbolic maths can run for ever inside one C call, which no thread can interrupt. A process can end itself.
"""

import faulthandler
import json
import logging
import sys
from functools import lru_cache
from typing import Any

SECONDS = 3


@lru_cache(maxsize=4096)
def _parsed(latex: str) -> list[Any]:
    from math_verify import LatexExtractionConfig, parse

    # Only the LaTeX grammar is used: math-verify's other extractor hands text to Python's eval.
    return parse(f"${latex}$", [LatexExtractionConfig()], fallback_mode="no_fallback", parsing_timeout=None)


def value(latex: str) -> list[float] | bool:
    """The real and imaginary parts of a constant; for anything else, whether it parses."""
    parsed = _parsed(latex)
    try:
        number = complex(parsed[0].evalf())
    except (IndexError, AttributeError, TypeError, ValueError, ArithmeticError):
        return bool(parsed)
    return [number.real, number.imag]


def equal(first: str, second: str) -> bool:
    """Whether either passes for the other; math-verify treats its two arguments differently."""
    from math_verify import verify

    a, b = _parsed(first), _parsed(second)
    return bool(verify(a, b, timeout_seconds=None) or verify(b, a, timeout_seconds=None))


def main() -> None:
    """Serve requests until the parent closes the pipe or one takes too long."""
    logging.disable()
    equal("x + 1", "\\frac{2x + 2}{2}")  # Imports are slow, and must not count against a request.
    for line in sys.stdin:
        request = json.loads(line)
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        result = value(*request) if len(request) == 1 else equal(*request)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
