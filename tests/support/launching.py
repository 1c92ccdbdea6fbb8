"""For tests that run programs through a real launcher."""

import shutil
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from engine.cluster import ClusterSettings
from engine.confine.process import Process
from engine.launch import open_launcher
from engine.machine.placing import Placing

needs_mpirun = pytest.mark.skipif(
    not shutil.which("mpirun"), reason="mpirun is missing; .ci/run installs Open MPI"
)


class Launching:
    """All that it opens is closed when the test ends."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack

    def open(self, launcher, ranks=2, slot=0, target="gpu", ledger=None, **settings):
        cluster = ClusterSettings(launcher=launcher, **settings)
        placing = Placing(target, None, ranks, cluster=cluster, slot=slot, ledger=ledger)
        return self._stack.enter_context(closing(open_launcher(placing, self.folder)))

    def hostfile(self, text):
        (path := self.folder / "hosts").write_bytes(text.encode())
        return str(path)

    def start(self, launcher, *argv, ranks=2, env=None):
        launcher.acquire()
        process = Process(*launcher.command(argv, ranks, env or {}), self.folder)
        return self._stack.enter_context(closing(process))

    def said(self, launcher, script, *arguments, **options):
        """What the ranks' shell script printed after `say `, sorted."""
        process = self.start(launcher, "sh", "-c", script, "sh", *arguments, **options)
        assert process.wait() == 0, process.log()
        return sorted(line[4:] for line in process.log().splitlines() if line.startswith("say "))

    def sleep(self, launcher):
        """Ranks that each have a child, and that ignore a polite request to end."""
        return self.start(launcher, "sh", "-c", "trap '' TERM; sleep 600 & wait")

    def sleepers(self):
        return running_in(self.folder, "sleep")


def running_in(folder, name):
    found = []
    for each in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            found += [each] if each.info["name"] == name and each.cwd() == str(folder) else []
    return found


@pytest.fixture(name="launching")
def launching_fixture(tmp_path):
    (folder := tmp_path / "it's here").mkdir()
    with ExitStack() as stack:
        yield Launching(folder, stack)
