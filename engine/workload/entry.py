"""Where a C++ source starts: in a main of its own, or in the harness."""

import re

from engine.workload.comments import only_code


def has_main(source: str) -> bool:
    return bool(re.search(r"\b(?:int|auto)\s+main\s*\(", only_code(source)))


def is_harnessed(source: str) -> bool:
    return "CUCO_WORKLOAD" in only_code(source)
