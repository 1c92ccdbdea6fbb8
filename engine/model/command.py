"""Asks a program: the prompt goes to its standard input, and its output is the reply."""

import codecs
import errno
import os
import secrets
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path

from engine.config import ModelSettings
from engine.confine.process import MARK, OWNER, describe_exit, kill_marked
from engine.limits import MAX_REPLY
from engine.model.provider import ModelError, Prompt, Reply, Stop, Trouble
from engine.model.scrub import Scrubber, Transcript

_CHUNK = 64 * 1024
_POLL_SECONDS = 0.2
_CANNOT_RUN = (126, 127)  # as shells and `env` report it
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)
_TRY_IT = "Run the command by hand, with a prompt on its standard input."


class CommandProvider:
    caches = False

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._scrubber = Scrubber()
        self._running: set[_Program] = set()
        self._lock = threading.Lock()
        self._closed = False

    def ask(self, model: str, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        program = self._start(model)
        try:
            return self._listen(program, prompt, Transcript(self._scrubber, on_text))
        finally:
            with self._lock:
                self._running.discard(program)
            program.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for program in self._running:
                program.kill()

    def _start(self, model: str) -> "_Program":
        with self._lock:
            if self._closed:
                raise ModelError(Trouble.OUTAGE, "The call was cancelled")
            try:
                program = _Program(self._settings.command, model, self._folder)
            except OSError as error:
                trouble = Trouble.OUTAGE if error.errno in _SHORTAGES else Trouble.FATAL
                cause = self._scrubber.excerpt(f"The command cannot be started: {error}")
                remedy = "Check its path, that it is executable, and a script's #! line."
                raise ModelError(trouble, cause, remedy) from None
            self._running.add(program)
            return program

    def _listen(self, program: "_Program", prompt: Prompt, transcript: Transcript) -> Reply:
        seconds = self._settings.reply_timeout
        deadline = time.monotonic() + seconds
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with closing(program.exchange(prompt.text.encode(errors="replace"))) as output:
            for data in output:
                transcript.add(decoder.decode(data))
                if transcript.overflows:
                    detail = f"the command wrote more than {MAX_REPLY:,} characters"
                    return Reply(transcript.finish(), Stop.CUT_OFF, detail=detail)
                if self._closed:
                    break
                if time.monotonic() > deadline:
                    cause = f"The command did not finish in {seconds:g} seconds"
                    raise self._failure(program, cause, "Raise `reply_timeout` in [model].")
        if self._closed:
            raise ModelError(Trouble.OUTAGE, "The call was cancelled", may_be_billed=True)
        if status := program.status():
            raise self._failure(program, f"The command {describe_exit(status)}", _TRY_IT)
        transcript.add(decoder.decode(b"", final=True))
        return Reply(transcript.finish())

    def _failure(self, program: "_Program", cause: str, remedy: str) -> ModelError:
        if said := self._scrubber.excerpt(program.errors.decode(errors="replace"), end=True):
            cause = f"{cause}: {said}"
        if program.status() in _CANNOT_RUN:
            return ModelError(Trouble.FATAL, cause, remedy)
        return ModelError(Trouble.OUTAGE, cause, remedy, may_be_billed=True)


class _Program:
    """It is the user's own and needs the user's keys, so it inherits the whole environment."""

    def __init__(self, command: tuple[str, ...], model: str, folder: Path) -> None:
        self.errors = b""  # the end of its standard error
        self._mark = OWNER + secrets.token_hex(8)
        self._popen = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "CUCO_MODEL": model, MARK: self._mark},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def exchange(self, prompt: bytes) -> Generator[bytes, None, None]:
        """Its output, and b'' at intervals, until it exits: a child may keep the pipes open."""
        stdin, stdout, stderr = self._popen.stdin, self._popen.stdout, self._popen.stderr
        assert stdin and stdout and stderr
        unsent = memoryview(prompt)
        os.set_blocking(stdin.fileno(), False)
        with selectors.DefaultSelector() as pipes:
            pipes.register(stdin, selectors.EVENT_WRITE)
            pipes.register(stdout, selectors.EVENT_READ)
            pipes.register(stderr, selectors.EVENT_READ)
            while True:
                exited = self.status() is not None
                ready = pipes.select(0 if exited else _POLL_SECONDS if pipes.get_map() else 0.01)
                if exited and not ready:
                    return
                output = b""
                for pipe, _ in ready:
                    if pipe.fileobj is stdin:
                        if not (unsent := _write(pipe.fd, unsent)):
                            pipes.unregister(stdin)
                            stdin.close()
                    elif not (data := os.read(pipe.fd, _CHUNK)):
                        pipes.unregister(pipe.fileobj)
                    elif pipe.fileobj is stdout:
                        output = data
                    else:
                        self.errors = (self.errors + data)[-_CHUNK:]
                yield output

    def status(self) -> int | None:
        """It is not reaped here, so that the id of its group cannot be given to a stranger."""
        done = os.waitid(os.P_PID, self._popen.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if done is None:
            return None
        return done.si_status if done.si_code == os.CLD_EXITED else -done.si_status

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._popen.pid, signal.SIGKILL)
        kill_marked(self._mark)

    def close(self) -> None:
        with self._popen:  # closes the pipes, and reaps it
            self.kill()


def _write(descriptor: int, data: memoryview) -> memoryview:
    """What is left to write. A program need not read all of its prompt."""
    try:
        return data[os.write(descriptor, data[:_CHUNK]) :]
    except BrokenPipeError:
        return data[:0]
