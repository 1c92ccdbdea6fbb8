"""Lists and counts over all candidates that cost only as much as what has changed.

Each depends on the candidates as they are, and not on how they came to be so. A resumed session
therefore sees what an unbroken one would.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from engine.store.records import Candidate
from engine.store.roster import Roster

T = TypeVar("T")


class _Index(ABC, Generic[T]):
    def __init__(self, roster: Roster, entry: Callable[[Candidate], T | None]) -> None:
        """`entry` must always give the same for the same candidate. None leaves that one out."""
        self._roster, self._entry, self._changes = roster, entry, roster.follow()

    def _catch_up(self) -> None:
        now, before = self._roster.all(), self._changes.before
        if before == {}:
            return
        try:
            if before is None:
                self._clear()
                before = dict.fromkeys(now)
            # Paired first, since an entry may read the store, and so bring in further changes.
            pairs = [(earlier, now[number]) for number, earlier in before.items()]
            self._changes.before = {}
            for earlier, later in pairs:
                self._replace(self._entry(earlier) if earlier else None, self._entry(later))
        except BaseException:
            self._changes.before = None
            raise

    def _replace(self, old: T | None, new: T | None) -> None:
        if old != new and old is not None:
            self._remove(old)
        if old != new and new is not None:
            self._add(new)

    @abstractmethod
    def _clear(self) -> None: ...
    @abstractmethod
    def _add(self, entry: T) -> None: ...
    @abstractmethod
    def _remove(self, entry: T) -> None: ...


class Listing(_Index[T]):
    def __init__(
        self, roster: Roster, entry: Callable[[Candidate], T | None], place: Callable[[T], Any]
    ) -> None:
        """No two entries may have the same place."""
        super().__init__(roster, entry)
        self._place, self._entries = place, list[T]()

    def read(self) -> Sequence[T]:
        """The next read changes it."""
        self._catch_up()
        return self._entries

    def _clear(self) -> None:
        self._entries = []

    def _add(self, entry: T) -> None:
        insort(self._entries, entry, key=self._place)

    def _remove(self, entry: T) -> None:
        del self._entries[bisect_left(self._entries, self._place(entry), key=self._place)]


class Tally(_Index[T]):
    def __init__(self, roster: Roster, entry: Callable[[Candidate], T | None]) -> None:
        super().__init__(roster, entry)
        self._counts = Counter[T]()
        self.losses = 0  # rises whenever an entry may have gone altogether

    def read(self) -> Counter[T]:
        """How many candidates have each entry. The next read changes it."""
        self._catch_up()
        return self._counts

    def _clear(self) -> None:
        self._counts = Counter()
        self.losses += 1

    def _add(self, entry: T) -> None:
        self._counts[entry] += 1

    def _remove(self, entry: T) -> None:
        self._counts[entry] -= 1
        if not self._counts[entry]:
            del self._counts[entry]
            self.losses += 1
