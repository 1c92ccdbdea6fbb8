"""Where the user asked for the ranks to run."""

from dataclasses import dataclass

from engine.errors import InputError


@dataclass(frozen=True)
class Placing:
    target: str
    link: str | None
    ranks: int
    nodes: int | None = None
    profile: str | None = None

    @property
    def is_emulated(self) -> bool:
        if self.target not in ("auto", "emulator") and self.profile:
            raise InputError(
                "--profile applies only to the emulator", "Drop it, or use --target emulator."
            )
        if self.target == "auto":
            return bool(self.profile or (self.nodes and not self.link))
        return self.target == "emulator"

    def node_count(self, usual: int) -> int:
        nodes = self.nodes or usual
        if self.ranks % nodes != 0:
            raise InputError(
                f"{self.ranks} ranks cannot be spread evenly over {nodes} nodes",
                "Make --ranks a multiple of --nodes.",
            )
        return nodes
