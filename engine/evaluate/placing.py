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
        if self.target not in ("auto", "emulator") and (self.nodes or self.profile):
            raise InputError(
                "--nodes and --profile apply only to the emulator",
                "Drop them, or use --target emulator.",
            )
        return self.target == "emulator" or bool(self.nodes or self.profile)
