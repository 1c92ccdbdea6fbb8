"""A small process that outlives the engine just long enough to clear up after it."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.confine.strays import OWNER, kill_marked


@contextmanager
def guarded(*folders: Path) -> Iterator[None]:
    """However the block ends, `kill -9` included, no program that it started and none of its
    temporary files are left, nor any of `folders`."""
    usual = tempfile.tempdir
    scratch = str(Path(tempfile.gettempdir(), f"cuco-engine-{os.urandom(6).hex()}"))
    command = [sys.executable, "-P", "-m", __name__, OWNER, scratch, *map(str, folders)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        Path(scratch).mkdir(0o700)  # only now is there someone to remove it
        tempfile.tempdir = scratch
        try:
            yield
        finally:
            tempfile.tempdir = usual


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends it to all of a job's processes
    sys.stdin.buffer.read()  # returns when the engine's end of the pipe closes
    kill_marked(sys.argv[1])
    for folder in sys.argv[2:]:
        shutil.rmtree(folder, ignore_errors=True)
