"""`cuco demo`."""

import click

from cuco_tui.cli import control, options
from cuco_tui.cli.run import run

# On NVLink this layer has almost no communication to hide.
_SLOW_LINK = "roce"


@click.command(short_help="See a real search, in a scratch repository.")
@options.placing
@click.option("--candidates", type=click.IntRange(1), default=20, metavar="N", show_default=True)
@options.manner
@click.pass_context
def demo(context: click.Context, /, **flags: object) -> None:
    """Search for a faster MoE layer on the best target that this machine has.

    Without a GPU it models two nodes on RoCE.

    It works in a new git repository under the temporary folder, and leaves that for you to explore.
    """
    import shlex
    import tempfile
    from contextlib import chdir, suppress
    from pathlib import Path

    from engine.machine.gpus import has_gpu
    from engine.session.project import require_git

    git, folder = require_git(), Path(tempfile.mkdtemp(prefix="cuco-demo-"))
    _forget_repository(git)
    _make_repository(git, str(folder))
    if isinstance(profile := flags["profile"], str):
        with suppress(OSError):
            flags["profile"] = str(Path(profile).resolve(strict=True))
    target, link, nodes = (flags[name] for name in ("target", "link", "nodes"))
    if (target == "emulator" or (target == "auto" and not has_gpu())) and not (link or nodes):
        flags["profile"] = flags["profile"] or _SLOW_LINK
    context.meta[control.MOVED] = go_there = f"cd {shlex.quote(str(folder))} && "
    try:
        with chdir(folder):
            context.invoke(run, workload="moe", shape=(), pins=(), **flags)
    finally:
        if control.MOVED in context.meta:
            click.echo(f"\nTo explore: {go_there}cuco", err=True)


def _make_repository(git: str, folder: str) -> None:
    """With a commit on main, which the manual's git commands compare a result with."""
    import subprocess

    settings = (
        *("init.defaultBranch=main", "core.hooksPath=/dev/null", "commit.gpgSign=false"),
        *("user.name=cuco", "user.email=cuco@localhost"),
    )
    start = [git, "-C", folder, *(word for each in settings for word in ("-c", each))]
    for words in (("init",), ("commit", "--allow-empty", "--message=Start the demo")):
        subprocess.run([*start, *words, "--quiet"], check=True)


def _forget_repository(git: str) -> None:
    """In a hook, git's variables lead to the person's repository from any folder."""
    import os
    import subprocess

    for name in subprocess.check_output([git, "rev-parse", "--local-env-vars"], text=True).split():
        os.environ.pop(name, None)
