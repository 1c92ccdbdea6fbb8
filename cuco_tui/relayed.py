"""A `cuco` command in a process of its own, whose error is raised as ours."""

import re
import sys

from engine.errors import CucoError, InputError

# -P, because the repository may have packages of the same names.
COMMAND = sys.executable, "-P", "-c", "from cuco_tui.cli import main; main(prog_name='cuco')"

_CAUSE = re.compile(r"^[Ee]rror: (.*)\n?", re.MULTILINE)  # click's has the capital
_DETAIL = "  | "


def relayed(exit_code: int, stderr: str, remedy: str) -> CucoError:
    """`remedy` serves if it gave none."""
    kind = InputError if exit_code == InputError.exit_code else CucoError
    if not (found := _CAUSE.search(stderr)):
        return kind("the command ended early", remedy, stderr)
    lines = stderr[found.end() :].splitlines()
    detail = [each.removeprefix(_DETAIL) for each in lines if each.startswith(_DETAIL)]
    own = " ".join(each for each in lines if not each.startswith(_DETAIL))
    return kind(found[1].removesuffix("."), own or remedy, "\n".join(detail))
