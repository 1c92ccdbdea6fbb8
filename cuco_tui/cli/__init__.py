"""The `cuco` command. Commands import the engine only when they run, so that help is instant."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Any

import click

from cuco_tui.cli import browse, control, model, steer, study
from cuco_tui.cli.analyze import analyze
from cuco_tui.cli.bisect import bisect
from cuco_tui.cli.check import check
from cuco_tui.cli.convert import convert
from cuco_tui.cli.demo import demo
from cuco_tui.cli.doctor import doctor
from cuco_tui.cli.export import export
from cuco_tui.cli.init import init
from cuco_tui.cli.report import report
from cuco_tui.cli.run import run
from cuco_tui.cli.trust import trust
from engine.errors import CucoError, as_cuco_errors

_SECTIONS = {
    "Run": [demo, run, control.attach, control.pause, control.stop, control.resume],
    "Steer": steer.COMMANDS,
    "Read": [
        *(browse.status, browse.list_candidates, browse.show, browse.diff),
        *(browse.event_log, model.calls, model.summary, browse.sessions),
    ],
    "Study": [study.timeline, study.explain],
    "Use": [report, export, bisect],
    "Convert": [init, analyze, convert],
    "Check": [check, doctor, trust],
}


class _Cuco(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # What is imported and read mostly lives until the end, and needs no collecting then.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        if os.environ.get("_CUCO_COMPLETE"):
            from cuco_tui.cli import completion

            completion.enable(self)
        return super().main(*args, **kwargs)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:8}", c.get_short_help_str(70)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with as_cuco_errors():
                return super().invoke(ctx)
        except CucoError as error:
            from cuco_tui.cli.output import print_error

            print_error(error)
            raise click.exceptions.Exit(error.exit_code) from None


@click.group(
    "cuco",
    cls=_Cuco,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="cuco-tui")
@click.pass_context
def main(context: click.Context) -> None:
    """Turn a host-driven CUDA + NCCL program into one that overlaps communication with compute.

    Every verified version is committed to git. Start with `cuco doctor` and `cuco demo`.
    With no command, it opens the terminal interface on the newest session.
    """
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that compilers and workers are ended too
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that is not UTF-8 lacks our marks
    if context.invoked_subcommand is None:
        if not control.has_terminal():
            raise click.exceptions.NoArgsIsHelpError(context)
        control.open_interface(None)
