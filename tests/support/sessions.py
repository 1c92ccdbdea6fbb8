"""Drives a session with a detached engine through the commands, as a person would."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from engine.propose.lowering import lower
from engine.session.liveness import has_engine, live_progress
from engine.session.restore import workload_of
from engine.space.presets import PRESETS
from engine.store import standings
from tests.conftest import git, open_store, until
from tests.support.table import SETTINGS


class Session:
    """Calling it runs a command on it. Waiting reads the store, which costs less."""

    def __init__(self, cuco, pace, name="s"):
        self._cuco, self.pace, self.name = cuco, pace, name

    def __call__(self, command, *arguments, code=0):
        return self._cuco(command, "--session", self.name, *arguments, code=code).output

    def another(self, name):
        return Session(self._cuco, self.pace, name)

    def refuses(self, *command):
        """Returns the message, having checked that nothing changed."""
        before = self._all_that_is_steered()
        message = self(*command, code=2)
        assert self._all_that_is_steered() == before
        return message

    def start(self, *options, candidates=12, workload="moe", manner="--detach"):
        self("run", workload, "--seed", 1, "--candidates", candidates, manner, *options)

    def hold(self, *options, results=1, **settings):
        """Starts it, and holds it after so many evaluations. Generation 0 is the first."""
        self.pace.allow(results)
        self.start(*options, **settings)
        return self.held(results)

    def prepare(self, *options, results=1, **settings):
        """Leaves it paused with a full queue."""
        self.hold(*options, results=results, **settings)
        self("pause")

    def step(self, count=1):
        ended = len(self.pace.ended())
        self.pace.allow(count)
        return self.held(ended + count)

    def held(self, ended):
        """Returns the candidate in hand, once its evaluation hangs."""
        until(lambda: len(self.pace.ended()) == ended and self.hanging())
        return self.ids("running")[0]

    def hanging(self):
        """The programs that hold evaluations up."""
        found = []
        for each in psutil.process_iter(["cmdline"]):
            with suppress(psutil.Error):
                is_ours = "cat allowed" in " ".join(each.info["cmdline"] or ())
                found += [each] if is_ours and each.cwd() == str(self.pace.folder) else []
        return found

    def seed_a_failure(self):
        """The table fails host-overlap. The comment makes it new, whatever the search has tried."""
        workload = self.read(workload_of)
        source = lower(workload.seed, workload.spec.schedule, PRESETS["host-overlap"])
        Path("mine.cu").write_text(with_comment(source, "kernels", "mine"))
        self("seed", "mine.cu")

    def finish(self):
        """Lets it run to its end, resuming it if need be. Returns its candidates."""
        self.pace.release()
        if not self.progress().state.is_live:
            self("resume", "--detach")
        self.reach("finished")
        return self.listed()

    def kill(self):
        os.kill(self.progress().pid, signal.SIGKILL)
        until(lambda: not self.read(has_engine))

    def reach(self, state):
        progress = until(lambda: (now := self.progress()).state != "running" and now)
        if progress.state == "waiting" and state != "waiting":  # it has yet to notice a decision
            progress = until(lambda: not (now := self.progress()).state.is_live and now)
        assert progress.state == state, progress.reason
        if state != "waiting":
            until(lambda: not self.read(has_engine))

    def awaiting(self, count=1):
        """Waits for at least so many, and returns their ids."""
        return until(lambda: len(found := self.ids("awaiting")) >= count and found)

    def read(self, reader):
        with open_store(self.name) as store:
            return reader(store)

    def progress(self):
        return self.read(live_progress)

    def candidate(self, number):
        return self.read(lambda store: store.candidate(number))

    def candidates(self):
        return self.read(lambda store: store.candidates())

    def ids(self, status):
        return [each.id for each in self.candidates() if each.status == status]

    def queue(self):
        return [each.id for each in standings.queue(self.candidates())]

    def order(self):
        """In which they finished."""
        done = [each for each in self.candidates() if each.finished]
        return [each.id for each in sorted(done, key=lambda each: each.finished)]

    def source(self, number):
        return self.read(lambda store: store.source(number))

    def json(self, command, *arguments):
        return json.loads(self(command, "--json", *arguments))

    def status(self):
        return self.json("status")

    def listed(self):
        return self.json("list")

    def log(self, *kinds):
        return [each["text"] for each in self.json("log") if each["kind"] in kinds]

    def steering(self):
        return [each["text"] for each in self.json("log") if each["actor"] == "person"]

    def tip(self, which):
        return git("rev-parse", f"cuco/{self.name}/{which}")

    def check_git(self):
        git("fsck", "--strict", "--no-dangling")
        commits = [each["commit"] for each in self.listed() if each["status"] == "verified"]
        reached = git("log", "--format=%H", "--grep=^Cuco-Id:", self.tip("all")).split()
        assert sorted(reached) == sorted(commits)
        assert self.tip("best") == self.status()["best"]["commit"]

    def _all_that_is_steered(self):
        return self.candidates(), self.read(lambda store: store.controls()), self.steering()


@pytest.fixture(name="session")
def session_fixture(cuco, pace):
    return Session(cuco, pace)


def with_comment(source, block, comment):
    """In the table, `table: 0.5` halves a source's time."""
    marker = f"EVOLVE-BLOCK-START {block}\n"
    return source.replace(marker, f"{marker}// {comment}\n")


def ran_only_the_like_of(session, number):
    """That candidate ran, and after generation 0 only the other settings of its knobs did."""
    ran = [session.candidate(each) for each in session.order()]
    alike = [each for each in ran if each.directive == session.candidate(number).directive]
    is_whole = len({each.knobs for each in alike}) == len(alike) == SETTINGS
    return is_whole and {each.id for each in ran} == {1, 2, number, *(each.id for each in alike)}
