"""The engine: in the foreground, or as the detached process that `lifecycle.launch` starts."""

import os
import signal
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.agent.caller import calling
from engine.confine import sandbox
from engine.confine.guard import guarded
from engine.errors import CucoError
from engine.evaluate import choose
from engine.history.gitrepo import GitRepo
from engine.history.history import History
from engine.loop.inbox import Inbox
from engine.loop.loop import Loop
from engine.loop.planner import Planner
from engine.loop.roles import Observer
from engine.loop.watch import Watch
from engine.machine.placing import Placing
from engine.session.ending import recording_failure
from engine.session.jobs import holding_jobs
from engine.session.liveness import beating
from engine.session.project import Project
from engine.session.restore import warn_of_edits, workload_of
from engine.standalone.choose import why_unconfined
from engine.store.reserve import reserving
from engine.store.store import Store


def run_engine(store: Store, observer: Observer) -> None:
    """Call it on the main thread, with the engine's lock held."""
    with beating(store.path), recording_failure(store), reserving(store.path):
        store.set_engine(os.getpid())  # whoever launched it may have been killed before saying so
        with holding_jobs(store, observer.doing) as placing:
            _run(store, placing, observer)


def _run(store: Store, placing: Placing, observer: Observer) -> None:
    project, workload, setup = Project(store.root), workload_of(store), store.setup
    options = setup.config.measure, project.cache, setup.seed
    openers = [
        partial(choose.open_cascade, workload, replace(placing, slot=slot), *options)
        for slot in range(placing.cluster.parallel)
    ]

    store.set_unsandboxed(why_unconfined(workload, placing) or sandbox.why_not())
    warn_of_edits(store, workload)

    with guarded(), closing(Inbox(store, project.inbox())) as inbox, calling(store):
        planner = Planner(store, workload)
        parts = planner, Watch(store, planner, inbox), History(GitRepo(store.root), store)
        Loop(store, workload, openers, parts, observer).run()


def main() -> None:
    """Its one argument is the store. It has inherited the lock."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with closing(Store(Path(sys.argv[1]))) as store:
            run_engine(store, Observer())
    except (CucoError, KeyboardInterrupt) as error:
        sys.exit(f"stopped: {str(error) or 'interrupted'}")


if __name__ == "__main__":
    main()
