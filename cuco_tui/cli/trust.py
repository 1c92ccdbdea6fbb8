"""`cuco trust`, and the question that other commands ask in its place."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from engine.errors import InputError

Command = Callable[..., None]


@click.command(short_help="Allow what tracked settings run or send code to.")
@click.argument("workloads", metavar="[WORKLOAD]...", nargs=-1)
@click.option("--revoke", is_flag=True, help="Take the consent back.")
def trust(workloads: tuple[str, ...], revoke: bool) -> None:
    """Allow the settings of .cuco/config.toml, and of each WORKLOAD, that run a program or send
    code elsewhere. One that is changed later needs consent again."""
    from cuco_tui.cli.output import print_line
    from engine import consent
    from engine.session.project import Project
    from engine.workload.load import load_workload

    project = Project.find_if_any() if workloads else Project.find()
    root = project.root if project else None
    claims = consent.config_claims(root) if root else []
    for name in workloads:
        claims += consent.workload_claims(load_workload(name, root))
    (consent.revoke if revoke else consent.grant)(claims)
    for claim in claims:
        print_line(f"{'no longer trusted' if revoke else 'trusted'}: {claim}")
    if not claims:
        print_line("no setting here needs consent")


def asking(refusal: int = InputError.exit_code) -> Callable[[Command], Command]:
    """On a terminal the command asks, and starts again. `refusal` is its exit code otherwise."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def asked(**flags: Any) -> None:
            from engine.consent import ConsentError, grant

            while True:
                try:
                    return command(**flags)
                except ConsentError as error:
                    if not _agrees(error):
                        error.exit_code = refusal
                        raise
                    grant(error.claims)

        return asked

    return decorate


def _agrees(error: InputError) -> bool:
    from cuco_tui.cli.output import print_line

    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print_line(f"{error.cause}:", stderr=True)
    for line in error.detail.splitlines():
        print_line(f"  {line}", stderr=True)
    return click.confirm("Trust them from now on?", err=True)
