"""The interface on a session of 10,000 candidates whose engine is running. Prints JSON;
docs/benchmarks.md has the method.

python -m benchmarks.interface [CANDIDATES]
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click
import psutil

from engine.evaluate.results import Finding, Outcome
from engine.evaluate.statistics import measurement
from engine.propose.coverage import design_space
from engine.propose.lowering import lower
from engine.session.project import Project
from engine.store.records import Origin
from engine.store.store import Draft
from engine.workload.load import load_workload
from tests.support.sessions import with_comment
from tests.support.terminal import CUCO, ESCAPE, Terminal

STARTS, ROUNDS, IDLE_SECONDS = 7, 8, 60
PAGES = {"\r": "Details of", "t": "Timeline", "T": "Lineage", "L": "Events", "?": "Steer"}
PAGES |= {"c": "the best so far", "p": "Pin (=)"}


def cuco(root, command):
    subprocess.run([CUCO, *command.split()], cwd=root, stdout=sys.stderr, check=True)


def pad(store, count):
    """With made-up times, since running so many would take half a day. Each has its own source."""
    moe, chance = load_workload("moe"), random.Random(1)
    space = design_space(store.progress().lacking, {}, moe.spec.schedule)
    sources = {each: lower(moe.seed, moe.spec.schedule, each) for each in space}
    seed, parents = store.candidate(1), [2]
    tip = store.db.value("SELECT git_commit FROM merges ORDER BY id DESC LIMIT 1")
    for index in range(count):
        directive, family = chance.choice(space), f"padding {index // 50}"
        source = with_comment(sources[directive], "kernels", family)
        source = with_comment(source, "schedule", f"padding {index}")
        lineage = chance.choice(parents[-200:]), index % 2, family
        number = store.add(Draft(Origin.RULES, directive, "Padding.", *lineage, source))
        if chance.random() < 0.2:
            store.finish(number, Outcome(Finding("mismatch", "made up"), log="made up\n" * 50))
        else:
            ms = seed.measurement.timing.ms
            store.finish(
                number,
                Outcome(measurements=[measurement([ms / chance.uniform(0.8, 1.3)] * 3, [ms] * 3)]),
            )
            store.change(number, git_commit=seed.commit)
            store.db.insert("merges", {"candidate": number, "git_commit": tip})
            parents.append(number)
        store.journal.report("result", f"#{number} is padding", number)


def prepare(root, count):
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    cuco(root, "run moe --profile roce --candidates 4 --seed 1 --headless")
    with closing(Project(root).open(None)) as store, store.transaction():
        pad(store, count - 4)


def first_paint(root):
    """From before the process exists until the champion's diff is drawn."""
    start = time.monotonic()
    terminal = Terminal([CUCO], cwd=root)
    terminal.expect("Diff of #")
    return terminal, time.monotonic() - start


def key_to_paint(terminal, key, text):
    terminal.watch(0.15)
    start = time.monotonic()
    terminal.type(key)
    terminal.expect(text, whole_frame=True)
    return 1000 * (time.monotonic() - start)


def browse(terminal):
    """Each move in a list draws another candidate's diff."""
    times = {"lists": [], "diff": [], "pages": [], "back": []}
    for _ in range(ROUNDS):
        for key in "j" * 15 + "k" * 10 + "\t" + "jjjkkk":
            times["lists"].append(key_to_paint(terminal, key, "of #" if key != "\t" else "Islands"))
        for key, text in (("d", "(seed)"), ("3", "of #"), *((k, "┃") for k in "jjjjkkkk")):
            times["diff"].append(key_to_paint(terminal, key, text))
        for key, text in (("d", "(parent)"), ("1", "Directives")):
            times["diff"].append(key_to_paint(terminal, key, text))
        for key, text in PAGES.items():
            times["pages"].append(key_to_paint(terminal, key, text))
            times["back"].append(key_to_paint(terminal, ESCAPE, "Directives"))
    return times


def idle_share(terminal):
    process = psutil.Process(terminal.process.pid)
    terminal.watch(2)
    before = sum(process.cpu_times()[:2])
    terminal.watch(IDLE_SECONDS)
    return (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS


def peak_mb(terminal):
    status = Path(f"/proc/{terminal.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def spread(times):
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return {"keys": len(times), "median": round(statistics.median(times), 1), "p95": round(p95, 1)}


def tried(root):
    with closing(Project(root).open(None)) as store:
        assert store.progress().state == "running", "the engine has ended"
        return sum(bool(each.finished) for each in store.candidates())


def measure(root):
    starts = []
    for _ in range(STARTS):
        terminal, seconds = first_paint(root)
        terminal.close()
        starts.append(round(seconds, 3))
    with closing(first_paint(root)[0]) as terminal:
        before = tried(root)
        idle = {"cpu_share": round(idle_share(terminal), 4), "results": tried(root) - before}
        times = browse(terminal)
        times["all"] = [each for group in times.values() for each in group]
        return {
            "candidates": tried(root),
            "first_paint_s": {"median": statistics.median(starts), "worst": max(starts)},
            "key_to_paint_ms": {name: spread(each) for name, each in times.items()},
            "peak_mb": round(peak_mb(terminal)),
            "idle": idle,
        }


@click.command(help=__doc__)
@click.argument("candidates", type=click.IntRange(100), default=10_000)
def main(candidates):
    with tempfile.TemporaryDirectory() as folder:
        prepare(root := Path(folder), candidates)
        cuco(root, f"resume --detach --candidates {candidates + 1000}")
        try:
            click.echo(json.dumps(measure(root), indent=2))
        finally:
            cuco(root, "stop")


if __name__ == "__main__":
    main()
