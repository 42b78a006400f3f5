"""A cache of replies that keeps an agent's samples distinct."""

import json
import sqlite3
import threading
from pathlib import Path

from mapop_tools.backends.base import Reply
from mapop_tools.errors import UsageError

VERSION = 1


class ReplyCache:
    """Replies in SQLite, in a file or in memory. The caller's key names the agent, round and sample."""

    def __init__(self, path: str | Path = ":memory:") -> None:
        self._lock = threading.Lock()
        try:
            self._store = sqlite3.connect(path, check_same_thread=False, isolation_level=None, timeout=30)
            (version,) = self._store.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise UsageError(f"The cache {path} has version {version}. Upgrade mapop to open it.")
            self._store.executescript(
                f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA user_version={VERSION};"
                "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);"
            )
        except sqlite3.Error as error:
            raise UsageError(f"Cannot open the cache {path}: {error}.") from error

    def get(self, key: str) -> Reply | None:
        """The stored reply, if there is one."""
        with self._lock:
            row = self._store.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return Reply(**json.loads(row[0])) if row else None

    def put(self, key: str, reply: Reply) -> None:
        """Store a reply."""
        stored = {"text": reply.text, "thinking": reply.thinking, "finish_reason": reply.finish_reason}
        with self._lock:
            self._store.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(stored)))
