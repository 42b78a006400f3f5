"""Any LangGraph checkpointer under the one async core."""

import asyncio
import copy
import sqlite3
from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from mapop_tools.errors import UsageError, require
from mapop_tools.redaction import describe_failure

_METHODS = ("get_tuple", "put", "put_writes", "delete_thread", "get_delta_channel_history")


def _open(location: str | Path, resources: ExitStack) -> BaseCheckpointSaver[Any]:
    if str(location).startswith(("postgres://", "postgresql://")):
        postgres = require("langgraph.checkpoint.postgres", "postgres")
        saver = resources.enter_context(postgres.PostgresSaver.from_conn_string(str(location)))
    else:
        sqlite = require("langgraph.checkpoint.sqlite", "sqlite")
        saver = sqlite.SqliteSaver(sqlite3.connect(location, check_same_thread=False))
        resources.callback(saver.conn.close)
    saver.setup()
    return saver


def _with_async_methods(saver: BaseCheckpointSaver[Any]) -> BaseCheckpointSaver[Any]:
    """A copy whose async methods fall back on its sync ones, which is all that some savers have."""
    both = copy.copy(saver)

    def either(name: str) -> Any:
        async def method(*args: Any, **kwargs: Any) -> Any:
            try:
                return await getattr(saver, f"a{name}")(*args, **kwargs)
            except NotImplementedError:
                return await asyncio.to_thread(getattr(saver, name), *args, **kwargs)

        return method

    async def alist(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        try:
            found = [item async for item in saver.alist(*args, **kwargs)]
        except NotImplementedError:
            found = await asyncio.to_thread(lambda: list(saver.list(*args, **kwargs)))
        for item in found:
            yield item

    vars(both).update({f"a{name}": either(name) for name in _METHODS}, alist=alist)
    return both


def as_checkpointer(checkpointer: Any, resources: ExitStack) -> BaseCheckpointSaver[Any] | None:
    """A saver from a SQLite file's path, a `postgresql://` address, or any LangGraph saver."""
    if checkpointer is None:
        return None
    if isinstance(checkpointer, str | Path):
        try:
            checkpointer = _open(checkpointer, resources)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"Cannot open the checkpointer. {describe_failure(error)}") from None
    if not isinstance(checkpointer, BaseCheckpointSaver):
        raise UsageError(
            "checkpointer must be a SQLite file's path, a postgresql:// address or a LangGraph saver, "
            f"not a {type(checkpointer).__name__}."
        )
    return _with_async_methods(checkpointer)
