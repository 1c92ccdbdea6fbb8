"""The engine of `table_engine`, but an evaluation that is held up hangs in ranks of a launcher."""

from contextlib import ExitStack, closing

from engine.confine.process import Processes
from engine.evaluate import choose
from engine.launch import open_launcher
from engine.session import daemon
from tests.support.table_engine import PacedCascade


class _Ranks(Processes):
    def __init__(self, launcher):
        super().__init__()
        self._launcher = launcher

    def run(self, command, env, cwd, seconds):
        code, log = super().run(*self._launcher.command(command, 2, env), cwd, seconds)
        if code:
            self._launcher.check()
        assert code == 0, log


class LaunchedCascade(PacedCascade):
    def __init__(self, workload, placing, settings, cache, seed):
        super().__init__(workload, placing)
        with ExitStack() as stack:
            launcher = stack.enter_context(closing(open_launcher(placing, cache())))
            launcher.acquire()
            self._processes = stack.enter_context(closing(_Ranks(launcher)))
            self.close = stack.pop_all().close


if __name__ == "__main__":
    from tests.support import launched_engine  # under the name by which a slot's process finds it

    choose.open_cascade = launched_engine.LaunchedCascade
    daemon.main()
