"""Sessions whose candidates a test chooses. The store and the git history are the real ones."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from benchmarks.mutations import RELAY
from engine.clock.lanes import Lanes
from engine.config import Config
from engine.evaluate.results import Measurement, MeasurementKey, Outcome, Timing
from engine.history.base import choose_base
from engine.history.gitrepo import GitRepo
from engine.history.history import History
from engine.machine.placing import Placing
from engine.session.project import Project
from engine.space.directive import Directive
from engine.store.records import Origin, Setup, State
from engine.store.store import Draft
from engine.workload.load import load_workload

EMULATED = Placing("emulator", None, 2)


def relay(times=1, bytes="s.x.bytes()", extra=""):
    """It exchanges so many bytes, so many times."""
    source = RELAY.seed.replace("s.x.bytes()", bytes).replace("s.y.bytes()", bytes)
    start, end = "CUCO_CHECK(ncclGroupStart());", "CUCO_CHECK(ncclGroupEnd());"
    source = source.replace(start, f"for (int i = 0; i < {times}; ++i) {{ {start}")
    source = source.replace(end, f"{end} }}")
    return source.replace("struct Schedule {", f"{extra}\nstruct Schedule {{")


def write_relay(seed, folder="relay"):
    shutil.copytree(RELAY.folder, folder)
    Path(folder, "seed.cu").write_text(seed)
    return Path(folder)


class Lineage:
    def __init__(self, store):
        self.store, self._last = store, None

    def add(self, source, rationale="", outcome=None, **fields):
        """It is the child of the one before, and by its stored time the new champion."""
        usual = {"directive": Directive.of(backend="host"), "parent": self._last}
        origin = Origin.MODEL if self._last else Origin.SEED
        draft = Draft(origin, rationale=rationale, source=source, **usual | fields)
        self._last = number = self.store.add(draft)
        ms = 12 / number
        timed = [Measurement(number, Timing(ms, ms - 0.125, ms + 0.25))]
        lanes = Lanes("roce", ms, [[(0, ms / 2)]], [[(ms / 4, ms * 3 / 4)]])
        self.store.finish(number, outcome or Outcome(measurements=timed, lanes=lanes))
        return number


@contextmanager
def planted(folder, placing=EMULATED, label="modelled", seed_outcome=None, hardware="a card"):
    """Makes the session `s` in the working directory, with the seed in it."""
    project, workload = Project.find(), load_workload(str(folder))
    repo, spec = GitRepo(project.root), workload.spec
    base = choose_base(repo, project.root, workload)
    setup = Setup(
        "s", workload.name, spec.source, Config(), 1, {}, base, placing, str(workload.folder)
    )
    key = MeasurementKey(
        hardware, "tools", placing.target, placing.link, placing.ranks, spec.shape, label
    )
    project.claim("s")
    with project.new_session("s") as (store, _):
        store.begin(setup, key, {}, workload.files)
        line = Lineage(store)
        line.add(workload.seed, outcome=seed_outcome)
        yield line
        History(repo, store).settle()
        store.set_state(State.FINISHED, None)
        project.announce(store)
