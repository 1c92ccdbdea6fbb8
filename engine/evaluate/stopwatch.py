"""Where an evaluation's seconds go."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Names a file, which gets a line of JSON for each piece of work.
STAGE_LOG = "CUCO_STAGE_LOG"


class Stopwatch:
    """Stages nest, and each second counts for the innermost alone."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._stage, self._since = "other", time.monotonic()

    @contextmanager
    def work(self, name: str) -> Iterator[None]:
        self._seconds.clear()
        self._since = time.monotonic()
        try:
            yield
        finally:
            self._switch("other")
            if path := os.environ.get(STAGE_LOG):
                with suppress(OSError), Path(path).open("a") as log:  # never worth a result
                    print(json.dumps({"work": name, "seconds": self._seconds}), file=log)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        outer = self._switch(name)
        try:
            yield
        finally:
            self._switch(outer)

    def _switch(self, stage: str) -> str:
        left, now = self._stage, time.monotonic()
        self._seconds[left] += now - self._since
        self._stage, self._since = stage, now
        return left
