"""The `[cluster]` table of `.cuco/config.toml`: what starts the ranks, and where."""

import os
import re
import shlex
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from engine.errors import InputError
from engine.limits import MAX_RANKS
from engine.tomlfile import Table

_SLURM_TIME = re.compile(r"(\d+-)?\d+(:\d+){0,2}")
_OPTION = re.compile(r"-{0,2}[a-z][a-z_-]*")
_JOB_KEYS = ("partition", "account", "time", "gpus_per_node", "cpus_per_rank", "sbatch", "grace")


class ClusterSettings(Table):
    launcher: Literal["threads", "mpirun", "srun", "slurm"] = "threads"
    hostfile: str | None = None
    parallel: int = Field(default=1, ge=1, le=64)
    args: tuple[str, ...] = ()  # for mpirun or srun
    forward: tuple[str, ...] = ()  # variables for the ranks, with * as a wildcard
    # The rest describe the jobs that `slurm` submits.
    partition: str | None = None
    account: str | None = None
    time: str = "4:00:00"
    ranks_per_node: int | None = Field(default=None, ge=1, le=MAX_RANKS)  # None: all on one
    gpus_per_node: int | None = Field(default=None, ge=0, le=64)  # None: as the target needs
    cpus_per_rank: int = Field(default=4, ge=1, le=1024)
    sbatch: dict[str, str | int | bool] = Field(default_factory=dict)
    grace: float = Field(default=600, ge=1, le=1e6)  # seconds that a job outlives its engine

    @field_validator("launcher", mode="before")
    @classmethod
    def _in_any_case(cls, given: object) -> object:
        return given.lower() if isinstance(given, str) else given

    @field_validator("args", "forward", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        return shlex.split(given) if isinstance(given, str) else given

    @field_validator("time", mode="before")
    @classmethod
    def _as_slurm_takes_it(cls, given: object) -> str:
        if not _SLURM_TIME.fullmatch(str(given)):
            raise ValueError('write minutes, or a time such as "4:00:00" or "2-00:00:00"')
        return str(given)

    @model_validator(mode="after")
    def _one_line_each(self) -> Self:
        """They become lines of a shell script."""
        named = {"partition": self.partition, "account": self.account}
        for key, value in (*named.items(), *self.sbatch.items()):
            if not _OPTION.fullmatch(key):
                raise ValueError(f"{key!r} is not the long name of one of sbatch's options")
            if not str(value).isprintable():
                raise ValueError(f"the value of {key} must be one line of text")
        return self

    def with_jobs_of(self, other: "ClusterSettings") -> "ClusterSettings":
        """Takes what is asked of Slurm, but not the ranks' layout."""
        return self.model_copy(update={key: getattr(other, key) for key in _JOB_KEYS})

    def with_flags(
        self, launcher: str | None, hostfile: Path | None, parallel: int | None = None
    ) -> "ClusterSettings":
        """A flag that is None was not given. A hostfile alone asks for mpirun."""
        if hostfile and launcher not in (None, "mpirun"):
            raise InputError(
                f"--hostfile does not go with --launcher {launcher}",
                "Drop it, or use --launcher mpirun.",
            )
        launcher = launcher or ("mpirun" if hostfile else self.launcher)
        hosts = str(hostfile.absolute()) if hostfile else self.hostfile
        changes = {
            "launcher": launcher,
            "hostfile": hosts if launcher == "mpirun" else None,
            "parallel": parallel or self.parallel,
            # One launcher's arguments mean nothing to another.
            "args": self.args if _family(launcher) == _family(self.launcher) else (),
        }
        return self.model_copy(update=changes)

    def anchored(self, root: Path) -> "ClusterSettings":
        """A hostfile in the config is named from the repository's root."""
        if not self.hostfile:
            return self
        changes = {"hostfile": str(root / os.path.expanduser(self.hostfile))}  # noqa: PTH111 (pathlib may raise)
        if "launcher" not in self.model_fields_set:
            changes["launcher"] = "mpirun"
        return self.model_copy(update=changes)


def _family(launcher: str) -> str:
    return "srun" if launcher in ("srun", "slurm") else "mpirun"
