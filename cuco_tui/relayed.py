"""The error of a `cuco` command that ran in a process of its own, to be raised as ours."""

import re

from engine.errors import CucoError, InputError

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
