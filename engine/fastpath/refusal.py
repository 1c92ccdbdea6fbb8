"""How the rules decline."""


class NoRuleError(Exception):
    """The rules cannot be sure of a conversion. The text says why, in one line."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(" ".join(reason.split()))
        self.line = line
