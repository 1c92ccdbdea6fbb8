"""The real engine as a detached process, but with the table's times, at a pace that a test sets.

With `cuco` as its first argument it is the command instead, on the same table.
"""

import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

from engine.confine.process import Processes
from engine.evaluate import choose
from engine.session import daemon, lifecycle
from engine.store import database
from tests.support.table import GPU, TableCascade, lacking_on

PACE = "CUCO_TEST_PACE"
COMMAND = sys.executable, "-P", "-m", "tests.support.table_engine"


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

    def move_to(self, hardware):
        """Cascades that open from now on have this in their measurement key."""
        self._write("hardware", hardware)

    def hardware(self):
        return self._read("hardware", GPU.name)

    def deafen(self):
        """Evaluations cannot be interrupted, like a call that is stuck in the driver."""
        self._write("deaf", "yes")

    def go_remote(self):
        """Engines that start from now on take every folder to be on a network file system."""
        self._write("remote", "yes")

    def is_remote(self):
        return bool(self._read("remote", ""))

    def started(self):
        """The directive of each evaluation that began, as text."""
        return self._started.read_text().splitlines()

    def ended(self):
        return self._read("ended", "").splitlines()

    def run(self, name, processes):
        if self._read("deaf", ""):
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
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
        self.key = replace(self.key, hardware=self._pace.hardware())

    def evaluate(self, source, to_beat, trusted):
        self._pace.run(self.directive_of(source), self._processes)
        return super().evaluate(source, to_beat, trusted)

    def close(self):
        self._processes.close()


if __name__ == "__main__":
    choose.open_cascade = PacedCascade
    if Pace(os.environ[PACE]).is_remote():
        database.on_network = lambda folder, mounts: True
    if sys.argv[1] == "cuco":
        from cuco_tui.cli import main

        lifecycle.ENGINE = COMMAND
        main(sys.argv[2:])
    else:
        daemon.main()
