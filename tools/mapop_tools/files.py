"""Reading and writing whole files, with errors that name the file."""

import tempfile
from pathlib import Path

from mapop_tools.errors import UsageError
from mapop_tools.limits import MAX_DATA_BYTES, check_size


def read_file(path: Path, most_bytes: int) -> bytes:
    """A file's bytes, if it exists and is within its limit."""
    try:
        check_size(str(path), path.stat().st_size, most_bytes, "bytes")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(path: Path, data: bytes) -> str:
    """A file's bytes as text."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    """A text file that the user named."""
    return decoded(path, read_file(path, MAX_DATA_BYTES)).replace("\r\n", "\n")


def write_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(content)
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
