"""Small workloads, one for each way of using the stage description."""

import shutil
from pathlib import Path

from engine.workload.load import load_workload

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in HERE.glob("*.cu"))


def write_sketch(name, parent):
    folder = parent / name
    folder.mkdir(parents=True)
    shutil.copy(HERE / f"{name}.cu", folder / "seed.cu")
    shutil.copy(HERE / "common.h", folder)
    manifest = (HERE / "shape.toml").read_text() + (HERE / f"{name}.toml").read_text()
    (folder / "workload.toml").write_text(manifest)
    return load_workload(str(folder))
