"""Gives a cascade stand-in workers, so that it needs neither nvcc nor a card."""

import secrets
import shlex
import sys
from concurrent.futures import Future
from pathlib import Path


class StandInBuilder:
    """Its own toolchain, too. A source "builds" to a file that holds it."""

    def __init__(self, folder):
        self.folder, self.toolchain, self.env = folder, self, {}

    def environment(self):
        return self.env

    def candidate(self, workload, source):
        return self._built(secrets.token_hex(4), source)

    def harness(self):
        script = Path(__file__).with_name("stand_in_worker.py")
        return self._built(
            "harness", f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script)])} "$@"'
        )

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
