"""Ends a launcher politely when the process that stands for it is killed.

mpirun and srun end their ranks on every host when they get SIGTERM, but leave them running after
SIGKILL. So the engine starts a front, which it may kill as it likes. The front starts a keeper,
out of reach of that, and the keeper runs the launcher until the front's end of a pipe closes.

This file is run by its path, and imports nothing of ours, so that it starts quickly.
"""

import os
import select
import shlex
import subprocess
import sys

_PATIENCE_SECONDS = 10


def _front(mark: str, *command: str) -> int:
    """The last word of `command` is a rank's script. Only the ranks keep the variable `mark`."""
    *launcher, script = command
    if value := os.environ.pop(mark, None):
        # Open MPI copies the script into a variable, where it must not look like the mark itself.
        script = f"export {mark}=''{shlex.quote(value)}; {script}"
    watched, _held = os.pipe()
    keeper = [sys.executable, "-I", "-S", __file__, "keeper", str(watched), *launcher, script]
    return subprocess.Popen(keeper, pass_fds=[watched], start_new_session=True).wait()


def _keeper(watched: str, *command: str) -> int:
    launcher = subprocess.Popen(command)
    while launcher.poll() is None:
        if select.select([int(watched)], [], [], 0.02)[0]:
            launcher.terminate()
            try:
                launcher.wait(_PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                launcher.kill()
    return launcher.returncode


if __name__ == "__main__":
    code = {"front": _front, "keeper": _keeper}[sys.argv[1]](*sys.argv[2:])
    sys.exit(code if code >= 0 else 128 - code)
