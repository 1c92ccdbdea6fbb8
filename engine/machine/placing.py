"""Where the user asked for the ranks to run."""

from dataclasses import dataclass, field

from engine.cluster import ClusterSettings
from engine.errors import InputError


@dataclass(frozen=True)
class Placing:
    target: str
    link: str | None
    ranks: int
    nodes: int | None = None
    profile: str | None = None
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    slot: int = 0  # which of the `cluster.parallel` sets of GPUs, or jobs
    # Where a session's engine records its Slurm jobs, which then outlive their launchers.
    ledger: str | None = None

    @property
    def is_emulated(self) -> bool:
        if self.target not in ("auto", "emulator") and self.profile:
            raise InputError(
                "--profile applies only to the emulator", "Drop it, or use --target emulator."
            )
        if self.target == "auto":
            return bool(self.profile or (self.nodes and not self.link))
        return self.target == "emulator"

    def flags(self) -> dict[str, object]:
        """The values of the options that ask for it again; None for one to leave out."""
        names = "target", "link", "ranks", "nodes", "profile"
        launcher = None if self.cluster.launcher == "threads" else self.cluster.launcher
        launching = {"launcher": launcher, "hostfile": self.cluster.hostfile}
        return {name: getattr(self, name) for name in names} | launching

    def node_count(self, usual: int) -> int:
        nodes = self.nodes or usual
        if self.ranks % nodes != 0:
            raise InputError(
                f"{self.ranks} ranks cannot be spread evenly over {nodes} nodes",
                "Make --ranks a multiple of --nodes.",
            )
        return nodes
