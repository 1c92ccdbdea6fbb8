"""A real cascade over stand-in workers, and a look at their processes."""

from contextlib import closing
from pathlib import Path

import psutil

from engine.config import MeasureSettings
from engine.evaluate.cascade import Cascade
from engine.machine.target import Target
from engine.workload.load import load_workload
from tests.support.stand_in_builder import StandInBuilder
from tests.support.table import GPU

MANIFEST = """
reference = "reference.py"
shape.rows = 512
check = [{ rows = { from = 3, to = 99, step = 2 } }]
outputs.y = { tolerance = 0, reference_tolerance = 1e-6 }
"""
REFERENCE = "def reference(shape, inputs):\n    return [{'y': 2 * own['x']} for own in inputs]\n"


def make_cascade(folder, seed="honest", manifest=MANIFEST, reference=REFERENCE, lacking=None):
    for name, text in {
        "workload.toml": manifest,
        "seed.cu": seed,
        "reference.py": reference,
    }.items():
        (folder / name).write_text(text)
    target = Target("shared-gpu", "hbm", 2, (GPU,), lacking or {})
    settings = MeasureSettings(rounds=6, timeout=5)
    return closing(Cascade(load_workload(str(folder)), target, StandInBuilder(folder), settings))


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "gone"


def family(worker):
    """The harness comes last, after the processes of its sandbox."""
    first = psutil.Process(worker.process.popen.pid)
    return [first, *first.children(recursive=True)]
