"""Speaks the harness's protocol without a GPU. The "library" that it loads is a word that says
how to behave, or a real one, whose constructors then run."""

import ctypes
import json
import os
import random
import struct
import subprocess
import sys
import time
from pathlib import Path

COUNT = 32
HARNESS_SECONDS = 0.02

replies, memory = os.fdopen(int(sys.argv[1]), "w", buffering=1), int(sys.argv[2])
behaviour, instances, steps, recorded = "", {}, 0, 0


def reply(event, **fields):
    print(json.dumps({"event": event, **fields}), file=replies)


def values(key, rank):
    rng = random.Random(f"{key}:{rank}")
    return [rng.uniform(1, 2) for _ in range(COUNT)]


def reserve(name, ranks, depth):
    start = os.fstat(memory).st_size
    os.ftruncate(memory, start + ranks * depth * COUNT * 4)
    offsets = [start + rank * depth * COUNT * 4 for rank in range(ranks)]
    return offsets, [[{"name": name, "type": "f32", "count": COUNT, "offset": o}] for o in offsets]


def write(offset, numbers):
    os.pwrite(memory, struct.pack(f"{COUNT}f", *numbers), offset)


def is_wrong(instance, rank, delay, slot):
    return {
        "wrong-last-rank": rank == len(instance["offsets"]) - 1,
        "racy": delay > 1,
        "no-barrier": slot > 0,
        "two-ranks-only": len(instance["offsets"]) != 2,
        "one-shape-only": instance["rows"] != 512,
        "lazy-when-timed": instance["rows"] == 512 and steps > 14 and not delay,
    }.get(behaviour, False)


def load(path):
    global behaviour
    behaviour = Path(path).read_text(errors="replace")
    if behaviour.startswith("\x7fELF"):
        ctypes.CDLL(path)


def misbehave():
    while behaviour == "prints":
        print("on and on " * 1000)
    if behaviour == "writes":
        for number in range(1100):
            with Path(f"file-{number}").open("wb") as file:
                file.truncate(1 << 20)
        time.sleep(600)
    if behaviour == "hoards":
        print(len(_hoard := b"x" * (400 << 20)))
        time.sleep(600)
    if behaviour == "exits":
        os._exit(1)
    if behaviour == "hang":
        # Its id means nothing outside a sandbox, so it is known by how long it sleeps.
        seconds = f"600.{random.getrandbits(48)}"
        subprocess.Popen(["sleep", seconds], start_new_session=True)
        print("child", seconds, flush=True)
        time.sleep(600)
    if behaviour == "crash":
        print("last words", flush=True)
        os.abort()
    if behaviour == "garbled":
        print("[1, 2]", file=replies)


def run(instance, delay, keys):
    global steps
    steps += 1
    misbehave()
    for slot, key in enumerate(keys):
        key = instance.setdefault("first", key) if behaviour == "cached" else key
        for rank, offset in enumerate(instance["offsets"]):
            factor = 2.5 if is_wrong(instance, rank, delay, slot) else 2
            write(offset + slot * COUNT * 4, [factor * x for x in values(key, rank)])
    ranks = len(instance["offsets"])
    ms = {"fast": 1, "slow-last-rank": 8}.get(behaviour, 4)
    time.sleep(HARNESS_SECONDS + (0.2 if behaviour == "false-clock" else ms / 1000))
    reply(
        "stopped", ms=[0 if behaviour == "no-time" else each for each in [0.5] * (ranks - 1) + [ms]]
    )
    reply(
        "collected",
        changed_inputs=[["x"] if behaviour == "overwrites" else []] * ranks,
        late_outputs=[["y"] if behaviour == "late" else []] * ranks,
    )


def record(instance):
    """A GEMM, then a put that another kernel waits for. Each step takes a little longer."""
    global recorded
    recorded += 1
    misbehave()
    ranks = len(instance["offsets"])
    reply("stopped", ms=[0 if behaviour == "no-time" else 4 + recorded / 10] * ranks)
    reply("collected")
    space = "(anonymous namespace)::"
    calls = [
        {"kind": "gemm", "gemm": [64, 32, 16, 1], "device": [-0.002, 2], "host": [0, 0.02]},
        {"kind": "sync", "name": "cudaStreamSynchronize", "host": [0.02, 0.5]},
        {"kind": "kernel", "name": f"{space}put_rows(int)", "stream": 1, "device": [1, 1.1]},
        {"kind": "kernel", "name": f"void {space}await_rows<2>({space}Rows)", "device": [2, 3]},
        {"kind": "kernel", "name": "\x1b[2J[/b] sum\n", "device": [3, 99]},
    ]
    calls += {
        "endless-span": [{"kind": "copy", "device": [0, float("inf")]}],
        "many-spans": [{"kind": "copy"}] * 5000,
        "new-kind": [{"kind": "nap"}],
    }.get(behaviour, [])
    for _ in range(ranks):
        reply("spans", spans=calls, dropped=0)
    route = [0, 7 if behaviour == "strange-rank" else 1]
    put = {"kind": "transfer", "route": route, "bytes": 20_000_000}
    reply("spans", spans=[put | {"device": [1, 2]}, put | {"device": [1.8, 3]}], dropped=3)


if not Path(os.environ.get("STAND_IN_NEEDS", "/")).exists() or os.environ.get("STAND_IN_NO_CARD"):
    reply("error", message="no CUDA-capable device is detected")
    sys.exit(1)
reply("ready")
for line in sys.stdin:
    order, *words = line.split()
    if order == "load":
        load(line[5:-1])
        reply("loaded")
    elif order == "open":
        offsets, tensors = reserve("y", int(words[1]), int(words[2]))
        instances[words[0]] = {"offsets": offsets, "rows": int(words[4])}
        reply("opened", tensors=tensors)
    elif order == "run":
        run(instances[words[0]], int(words[1]), words[2:])
    elif order == "record":
        record(instances[words[0]])
    elif order == "inputs":
        offsets, tensors = reserve("x", len(instances[words[0]]["offsets"]), 1)
        for rank, offset in enumerate(offsets):
            write(offset, values(words[1], rank))
        reply("inputs", tensors=tensors)
    elif order == "close":
        reply("closed")
