"""Turns lists of paths into bubblewrap's mounts. Every path is the same inside as outside."""

import os
from collections.abc import Iterable
from pathlib import Path

_MOST_LINKS = 40  # as in the kernel
_READ, _WRITE, _HIDE, _LINK, _PASS = "read", "write", "hide", "link", "pass"

# By real path, as its parts: pathlib would take longer than bubblewrap does.
_Plan = dict[tuple[str, ...], str]


def mounts(readable: Iterable[Path], hidden: Iterable[Path], writable: Path) -> list[str]:
    """The deepest path that is named decides, so what is inside a hidden folder can be shown."""
    plan: _Plan = {}
    for path in hidden:
        if os.path.exists(path):  # noqa: PTH110 (pathlib raises where it may not look)
            plan[tuple(os.path.realpath(path).split("/")[1:])] = _HIDE
    for kind, paths in ((_READ, readable), (_WRITE, [writable])):
        for path in paths:
            if os.path.exists(path):  # noqa: PTH110
                plan[_follow(path, plan)] = kind
    arguments, last = [], []
    for parts, kind in sorted(plan.items()):
        above = (plan.get(parts[:length]) for length in range(len(parts) - 1, 0, -1))
        is_in_sight = next((k for k in above if k in (_READ, _WRITE, _HIDE)), _HIDE) != _HIDE
        if kind == _WRITE or is_in_sight == (kind == _HIDE):
            arguments += (mount := _mount(kind, "/" + "/".join(parts)))
            last += ["--remount-ro", mount[1]] if mount[0] == "--tmpfs" else []
    return arguments + last


def _mount(kind: str, path: str) -> list[str]:
    if kind == _LINK:
        return ["--symlink", str(Path(path).readlink()), path]
    if kind == _PASS:
        return ["--dir", path]
    if kind == _HIDE:
        return ["--tmpfs", path] if Path(path).is_dir() else ["--ro-bind", os.devnull, path]
    return ["--bind" if kind == _WRITE else "--ro-bind", path, path]


def _follow(path: Path, plan: _Plan) -> tuple[str, ...]:
    """Where it really is. The links and folders on the way there are added to the plan."""
    here: tuple[str, ...] = ()
    ahead, links = str(path.absolute()).split("/"), 0
    while ahead and links < _MOST_LINKS:
        name = ahead.pop(0)
        if name == ".." and here:
            plan.setdefault(here, _PASS)
            here = here[:-1]
        elif name not in ("", ".", ".."):
            try:
                target = os.readlink("/" + "/".join((*here, name)))  # noqa: PTH115
            except OSError:
                here += (name,)
                continue
            plan[(*here, name)] = _LINK
            here = () if target.startswith("/") else here
            ahead, links = target.split("/") + ahead, links + 1
    return here
