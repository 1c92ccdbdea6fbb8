"""Files saved into `.cuco/inbox/` seed an island. They are only ever read."""

import hashlib
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver
from watchdog.observers.polling import PollingObserver

from engine.errors import InputError
from engine.limits import MAX_SOURCE_BYTES
from engine.steer.seeding import seed_file
from engine.store.database import is_remote
from engine.store.store import Store

# An editor's save is several events, and the file may be half written until the last.
_QUIET_SECONDS = 0.25
_SAVES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
]


class Inbox(events.FileSystemEventHandler):
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._due: float | None = 0  # files may have come while there was no engine
        try:
            self._observer = self._observe(
                PollingObserver(timeout=0.5) if is_remote(folder) else Observer()
            )
        except OSError:  # inotify's limits are per user, and editors use them up
            self._observer = self._observe(PollingObserver(timeout=0.5))

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS

    def is_due(self) -> bool:
        return self._due is not None and self._due <= time.monotonic()

    def take(self) -> None:
        """Each version of each file once, if it arrived after the session began."""
        if not self.is_due():
            return
        self._due, began = None, self._store.progress().created
        suffix, files = Path(self._store.setup.source).suffix.lower(), self._folder.glob("[!.]*")
        for path in sorted(each for each in files if each.name.lower().endswith(suffix)):
            with suppress(FileNotFoundError):
                is_file = os.path.isfile(path)  # noqa: PTH113 (a closed link does not raise)
                if is_file and path.stat().st_ctime >= began:
                    self._take(path)

    def _take(self, path: Path) -> None:
        store, named = self._store, re.match(r"island-?(\d{1,4})", path.name)
        with store.transaction():
            if not self._is_new(path):
                return
            try:
                seed_file(store, int(named[1]) if named else 0, path)
            except InputError as error:
                text = f"{path.name} in the inbox was refused: {error.cause}. {error.remedy}"
                store.journal.report("warning", text)

    def _is_new(self, path: Path) -> bool:
        digest = "unreadable"
        with suppress(OSError), path.open("rb") as file:
            # More would be refused, and reading it would hold the store.
            digest = hashlib.sha256(file.read(MAX_SOURCE_BYTES + 1)).hexdigest()
        sql = "INSERT OR IGNORE INTO inbox VALUES (?, ?)"
        return bool(self._store.db.execute(sql, path.name, digest).rowcount)

    def _observe(self, observer: BaseObserver) -> BaseObserver:
        observer.schedule(self, str(self._folder), event_filter=_SAVES)
        observer.start()
        return observer
