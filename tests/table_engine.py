"""The real engine as a detached process, but with the table's times, at a pace that a test sets."""

import os
import time
from pathlib import Path

from engine.evaluate import choose
from engine.evaluate.process import Processes
from engine.session import daemon
from tests.table import TableCascade, lacking_on

PACE = "CUCO_TEST_PACE"


class Pace:
    """A folder that a test and its engines share."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._started = self.folder / "started"
        self._started.touch()

    def allow(self, count):
        """Only so many more evaluations may end. The next one hangs in a real child process."""
        self._write("allowed", len(self.ended()) + count)

    def release(self):
        self._write("allowed", 10**9)

    def take(self, seconds):
        self._write("seconds", seconds)

    def started(self):
        """The directive of each evaluation that began, as text."""
        return self._started.read_text().splitlines()

    def ended(self):
        return self._read("ended", "").splitlines()

    def run(self, name, processes):
        self._append("started", name)
        number = len(self.ended())
        if number >= int(self._read("allowed", 10**9)):
            held = f'while [ "$(cat allowed)" -le {number} ]; do sleep 0.02; done'
            processes.run(["sh", "-c", held], {}, self.folder, 600)
        time.sleep(float(self._read("seconds", 0)))
        self._append("ended", name)

    def _read(self, name, default):
        path = self.folder / name
        return path.read_text() if path.exists() else default

    def _write(self, name, value):
        (self.folder / "new").write_text(str(value))
        (self.folder / "new").rename(self.folder / name)

    def _append(self, name, line):
        with (self.folder / name).open("a") as file:
            file.write(f"{line}\n")


class PacedCascade(TableCascade):
    def __init__(self, workload, placing, *_):
        super().__init__(workload, lacking_on(placing))
        self._pace, self._processes = Pace(os.environ[PACE]), Processes()

    def evaluate(self, source, to_beat, trusted):
        self._pace.run(self.directive_of(source), self._processes)
        return super().evaluate(source, to_beat, trusted)

    def close(self):
        self._processes.close()


if __name__ == "__main__":
    choose.open_cascade = PacedCascade
    daemon.main()
