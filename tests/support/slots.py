"""The real engine with several slots on the table's times, each of which a test can hold up."""

import json
import os
import time
from dataclasses import replace
from pathlib import Path

from engine.confine.process import Processes
from engine.errors import JobLostError, MachineError
from engine.evaluate import choose
from engine.evaluate.checks import SeedError
from engine.evaluate.choose import open_cascade
from engine.evaluate.results import Finding, RejectedError
from engine.session import daemon
from engine.store.store import digest
from tests.support.table import TableCascade, lacking_on
from tests.support.table_engine import PACE


class Signs:
    """Files that a test puts up for the slots, and the notes that they leave for it."""

    def __init__(self):
        self.folder = Path(os.environ[PACE])

    def put(self, *names):
        for name in names:
            (self.folder / name).touch()

    def remove(self, *names):
        for name in names:
            (self.folder / name).unlink()

    def is_up(self, name):
        return (self.folder / name).exists()

    def note(self, what, **details):
        with (self.folder / "notes").open("a") as file:
            file.write(json.dumps({"what": what, "pid": os.getpid(), **details}) + "\n")

    def notes(self, what, **details):
        lines = (self.folder / "notes").read_text().split("\n")[:-1] if self.is_up("notes") else []
        wanted = {"what": what, **details}
        return [each for each in map(json.loads, lines) if wanted.items() <= each.items()]


class SlotCascade(TableCascade):
    """`hold` keeps up each evaluation after the limit, in a real child process. The other signs
    end in a slot's number."""

    def __init__(self, workload, placing, *_):
        super().__init__(workload, lacking_on(placing))
        self._signs, self._slot, self._processes = Signs(), placing.slot, Processes()
        self._baseline = None
        self._note("asks")
        while self._sees("queued"):
            time.sleep(0.02)
        if self._sees("other-card"):
            self.key = replace(self.key, hardware="Other GPU")
        if self._signs.is_up("measured"):
            self.key = replace(self.key, timing="measured (shared GPU)")
        self._note("opens")

    def prepare(self, source, is_probe=False):
        self._note("prepares", source=digest(source))

    def adopt_seed(self):
        if self._sees("bad-seed"):
            raise SeedError(self.workload, RejectedError(Finding("build", "no such type"), "log"))
        outcome = super().adopt_seed()
        self._baseline = digest(self.workload.seed) if outcome.measurements else None
        self._note("adopts")
        return outcome

    def measure_limit(self, compute, exchanges):
        self._note("limit")
        self.limit = super().measure_limit(compute, exchanges)
        return self.limit

    def evaluate(self, source, to_beat, trusted):
        self._baseline = self._baseline or digest(source)
        facts = {"source": digest(source), "baseline": self._baseline, "to_beat": to_beat}
        self._note("begins", **facts, has_limit=bool(self.limit))
        if self.limit and digest(source) != self._baseline:
            self._wait()
        self._note("ends", **facts)
        return super().evaluate(source, to_beat, trusted)

    def close(self):
        self._processes.close()
        self._note("closes")

    def _wait(self):
        if self._signs.is_up("hold"):
            held = f"while [ -e hold ] && [ ! -e free-{self._slot} ]; do sleep 0.05; done"
            self._processes.run(["sh", "-c", f"{held} # cat allowed"], {}, self._signs.folder, 600)
        if self._sees("pre-empt-once"):
            self._signs.remove(f"pre-empt-once-{self._slot}", f"free-{self._slot}")
            raise JobLostError("job 7 was pre-empted", "Ask again.")
        if self._sees("pre-empt"):
            raise JobLostError("job 7 was pre-empted", "Ask again.")
        if self._sees("broken"):
            raise MachineError("the card fell off the bus", "Reseat it.", "Xid 79")

    def _sees(self, sign):
        return self._signs.is_up(f"{sign}-{self._slot}")

    def _note(self, what, **details):
        self._signs.note(what, slot=self._slot, **details)


def open_meeting(workload, placing, *options):
    """The real cascade. After the limit, no evaluation starts until both slots have one."""
    cascade, signs = open_cascade(workload, placing, *options), Signs()
    evaluate = cascade.evaluate

    def meet(*arguments):
        if cascade.limit:
            signs.put(f"here-{placing.slot}")
            while not signs.is_up(f"here-{1 - placing.slot}"):
                time.sleep(0.02)
        return evaluate(*arguments)

    cascade.evaluate = meet
    return cascade


if __name__ == "__main__":
    from tests.support import slots  # by that name, which a slot's process can import

    choose.open_cascade = slots.SlotCascade
    daemon.main()
