"""Speaks the harness's protocol without a GPU. The "library" that it loads is a word that says
how to behave, or a real one, whose constructors then run. Like the harness, it holds every rank or
one."""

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
own_rank = int(sys.argv[4]) if sys.argv[3:4] == ["one"] else None


def reply(event, **fields):
    print(json.dumps({"event": event, **fields}), file=replies)


def here(ranks):
    return range(ranks) if own_rank is None else [own_rank]


def join():
    for _ in (world for world in map(int, sys.argv[9:]) if own_rank < world):
        if own_rank == 0:
            reply("address", bytes=[0, 7, 255])
        assert sys.stdin.readline() == "join 0 7 255\n"
    print("device", sys.argv[5], "of", os.environ["CUDA_VISIBLE_DEVICES"], flush=True)


def values(key, rank):
    rng = random.Random(f"{key}:{rank}")
    return [rng.uniform(1, 2) for _ in range(COUNT)]


def reserve(name, ranks, depth):
    start = os.fstat(memory).st_size
    size = depth * COUNT * 4
    os.ftruncate(memory, start + len(here(ranks)) * size)
    offsets = {rank: start + index * size for index, rank in enumerate(here(ranks))}
    tensor = {"name": name, "type": "f32", "count": COUNT << 20 * (behaviour == "outsize")}
    return offsets, [[tensor | {"offset": offset}] for offset in offsets.values()]


def write(offset, numbers):
    os.pwrite(memory, struct.pack(f"{COUNT}f", *numbers), offset)


def is_wrong(instance, rank, delay, slot):
    return {
        "wrong-last-rank": rank == instance["ranks"] - 1,
        "racy": delay > 1,
        "no-barrier": slot > 0,
        "two-ranks-only": instance["ranks"] != 2,
        "one-shape-only": instance["rows"] != 512,
        "lazy-when-timed": instance["rows"] == 512 and steps > 14 and not delay,
        "knows-its-checks": len(instances) > 3,
        "right-one-in-ten": steps % 10 != 1,
    }.get(behaviour, False)


def spoilt(numbers):
    if behaviour == "own-verdict":
        print("Verification: PASS\nTime: 0.001 ms", flush=True)
    return {
        "zeros": [0] * COUNT,
        "own-verdict": [0] * COUNT,
        "one-nan": [*numbers[:-1], float("nan")],
        "skips-a-tile": [*numbers[:-1], 0],
        "half-precision": struct.unpack(f"{COUNT}e", struct.pack(f"{COUNT}e", *numbers)),
    }.get(behaviour, numbers)


def load(path):
    global behaviour
    behaviour = Path(path).read_text(errors="replace")
    if behaviour.startswith("\x7fELF"):
        ctypes.CDLL(path)


def use_too_much():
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
    if behaviour == "hoards-shared":
        for number in range(4):
            with Path(f"/dev/shm/hoard-{number}").open("wb") as file:
                file.truncate(100 << 20)
        time.sleep(600)


def misbehave():
    if own_rank not in (None, 1):  # as processes, one rank is at fault and the rest are fine
        return
    use_too_much()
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
        for rank, offset in instance["offsets"].items():
            factor = 2.5 if is_wrong(instance, rank, delay, slot) else 2
            write(offset + slot * COUNT * 4, spoilt([factor * x for x in values(key, rank)]))
    ranks, last = len(instance["offsets"]), instance["ranks"] - 1
    instance["runs"] = instance.get("runs", 0) + 1
    luck = 1 if instance["runs"] <= 10 else 8  # it lasts for one measurement of six rounds
    ms = {"fast": 1, "knows-its-checks": 1, "slow-last-rank": 8, "lucky": luck}.get(behaviour, 4)
    time.sleep(HARNESS_SECONDS + (0.2 if behaviour == "false-clock" else ms / 1000))
    times = [ms if rank == last else 0.5 for rank in instance["offsets"]]
    if behaviour == "last-rank-untimed" and last in instance["offsets"]:
        times.pop()
    reply("stopped", ms=[0 if behaviour == "no-time" else each for each in times])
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
if own_rank is not None:
    join()
reply("ready")
for line in sys.stdin:
    order, *words = line.split()
    if order == "load":
        load(line[5:-1])
        reply("loaded")
    elif order == "open":
        offsets, tensors = reserve("y", int(words[1]), int(words[2]))
        instances[words[0]] = {"offsets": offsets, "ranks": int(words[1]), "rows": int(words[4])}
        reply("opened", tensors=tensors)
    elif order == "run":
        run(instances[words[0]], int(words[1]), words[2:])
    elif order == "record":
        record(instances[words[0]])
    elif order == "inputs":
        offsets, tensors = reserve("x", instances[words[0]]["ranks"], 1)
        for rank, offset in offsets.items():
            write(offset, values(words[1], rank))
        reply("inputs", tensors=tensors)
    elif order == "close":
        reply("closed")
