"""Gives a cascade stand-in workers, so that it needs neither nvcc nor a card."""

import os
import secrets
import shlex
import sys
from concurrent.futures import Future
from pathlib import Path

SCRIPT = Path(__file__).with_name("stand_in_worker.py")


class StandInBuilder:
    """Its own toolchain, too. A source "builds" to a file that holds it."""

    def __init__(self, folder):
        self.folder, self.toolchain, self.env = folder, self, {}

    def environment(self):
        """A worker's sandbox shows what is on this path, and the stand-in needs Python."""
        return {"LD_LIBRARY_PATH": f"{sys.base_prefix}:{SCRIPT.parent}"} | self.env

    def candidate(self, workload, source):
        return self._built(secrets.token_hex(4), source)

    def harness(self):
        python = os.path.realpath(sys.executable)
        return self._built("harness", f'#!/bin/sh\nexec {shlex.join([python, str(SCRIPT)])} "$@"')

    def plugin(self):
        return self._built("plugin", "")

    def close(self):
        pass

    def _built(self, name, text):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o755)
        future = Future()
        future.set_result(self.folder / name)
        return future
