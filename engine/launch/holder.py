"""Submits a job that does nothing but hold its allocation, for as long as its lease is renewed.

This file is run by its path, in a process of its own. So a submission is finished even if the
engine is killed, the job gets none of the engine's environment, and `hold` travels by value.
"""

import json
import os
import shlex
import signal
import sys
import time
from pathlib import Path
from typing import Any


def hold(lease: str, grace: float) -> None:
    """It looks for a change in the lease's time, because two hosts' clocks may differ."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores it, and keeps the GPUs
    seen, since = 0, time.monotonic()
    while time.monotonic() - since < grace:
        try:
            with Path(lease).open("rb") as file:  # NFS refreshes its times on opening
                renewed = os.fstat(file.fileno()).st_mtime_ns
        except FileNotFoundError:
            return
        except OSError:  # a file server that is away may come back
            renewed = seen
        if renewed != seen:
            seen, since = renewed, time.monotonic()
        time.sleep(min(5, grace / 4))


def _submit(folder: str, options: dict[str, Any], lease: str, grace: float) -> str:
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    executor = SlurmExecutor(folder, python=f"{shlex.quote(sys.executable)} -P")
    executor.update_parameters(
        use_srun=False,
        stderr_to_stdout=True,
        wckey=None,
        job_name=None,
        additional_parameters=options,
    )
    try:
        return str(executor.submit(hold, lease, grace).job_id)
    except (FailedJobError, FailedSubmissionError) as error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    print(_submit(**json.loads(sys.argv[1])))
