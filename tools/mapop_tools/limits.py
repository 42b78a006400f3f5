"""The stated limits on what one decision may hold."""

from mapop_tools.errors import UsageError

MAX_OPTIONS = 100
MAX_AGENTS = 200
MAX_ROUNDS = 100
MAX_SAMPLES = 256
MAX_RECORDS = 100_000
MAX_TEXT_CHARS = 2_000_000
MAX_REPLY_BYTES = 8_000_000
MAX_CONFIG_BYTES = 1_000_000
MAX_CONFIG_VALUES = 200_000
MAX_PROFILE_BYTES = 50_000_000
MAX_RECORDS_BYTES = 500_000_000
MAX_DATA_BYTES = 2_000_000_000


def check_count(name: str, value: object, most: int, least: int = 1) -> None:
    """Refuse anything but a whole number within the limits."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r:.80}.")


def check_size(name: str, size: int, most: int, unit: str = "characters") -> None:
    """Refuse a text or a file past its limit."""
    if size > most:
        raise UsageError(f"{name} has {size:,} {unit}; the limit is {most:,}.")
