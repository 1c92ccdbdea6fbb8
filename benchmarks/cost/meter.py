"""Watches a search from outside, so that every engine is measured in the same way."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click

TALLY = "COST_TALLY"  # names a file, to which the evaluator adds a byte for each candidate
_POLL_SECONDS = 0.05
_LAST_FEW = 10  # the queue empties, and so nothing is proposed


class Sample(NamedTuple):
    candidates: int
    wall: float
    cpu: float


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float


@dataclass
class Run:
    samples: list[Sample]  # the first is the start, and the last the exit
    memory: int  # the peak sum of its processes' resident bytes

    @property
    def whole(self) -> Cost:
        return _between(self.samples[0], self.samples[-1])

    def near(self, count: int) -> Cost:
        """Over a tenth as many candidates, and at least 100."""
        width = max(100, count // 10)
        end = min(count + width // 2, self.samples[-1].candidates - _LAST_FEW)
        first, last = (
            next(each for each in self.samples if each.candidates >= at)
            for at in (max(1, end - width), end)
        )
        return _between(first, last)


def _between(first: Sample, last: Sample) -> Cost:
    count = max(1, last.candidates - first.candidates)
    return Cost(1000 * (last.wall - first.wall) / count, 1000 * (last.cpu - first.cpu) / count)


def count_one() -> None:
    with Path(os.environ[TALLY]).open("ab") as file:
        file.write(b".")


def bare_environment(home: Path) -> dict[str, str]:
    """No key, proxy or git setting of the user's reaches what is measured."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}


def measure(command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]) -> Run:
    import psutil  # here, or it would count in the memory of the evaluator, which imports this

    tally, log = folder.with_suffix(".tally"), folder.with_suffix(".log")
    tally.write_bytes(b"")
    run, seen = Run([Sample(0, time.monotonic(), 0)], 0), set()
    with log.open("wb") as out:
        variables = {**environment, TALLY: str(tally)}
        process = psutil.Popen(
            command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=out, stderr=out
        )
    try:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                cpu = sum(sum(each.cpu_times()[:4]) for each in family)
                run.samples.append(Sample(tally.stat().st_size, time.monotonic(), cpu))
                # One that has only just been started still shows its parent's memory.
                run.memory = max(run.memory, sum(p.memory_info().rss for p in family if p in seen))
                seen = set(family)
            time.sleep(_POLL_SECONDS)
    except BaseException:
        process.terminate()
        process.wait()
        raise
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException(f"the search failed:\n{log.read_text(errors='replace')[-2000:]}")
    cpu = max(usage.ru_utime + usage.ru_stime, run.samples[-1].cpu)
    run.samples.append(Sample(tally.stat().st_size, time.monotonic(), cpu))
    return run


def disk(folder: Path) -> int:
    """Bytes, in whole blocks."""
    return sum(512 * each.lstat().st_blocks for each in folder.rglob("*"))
