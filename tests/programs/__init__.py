"""Host-driven programs in different styles: a folder is a workload, and a file has its own main."""

from pathlib import Path

HERE = Path(__file__).parent
REFUSED = "halo"
WORKLOADS = sorted({each.parent.name for each in HERE.glob("*/workload.toml")} - {REFUSED})
STANDALONE = sorted(each.name for each in HERE.glob("*.cu"))


def source_of(name):
    return (HERE / name if name.endswith(".cu") else HERE / name / "seed.cu").read_text()
