"""The interface's colours. None carries meaning alone: each goes with a mark or a word."""

from textual.theme import Theme

TEXT, MUTED, FAINT = "#d0d4dc", "#8a919e", "#4e5562"
GREEN, RED, YELLOW = "#8fce72", "#f07f86", "#e8c170"
BLUE, CYAN, MAGENTA, ORANGE = "#74aef6", "#62c8d3", "#cd94ee", "#f0a068"
KEY, HEADING, BEST = f"bold {BLUE}", f"bold {TEXT}", f"bold {YELLOW}"
# Backgrounds. These are exact in a terminal of 256 colours too, or near a dark one.
CURSOR, IDLE_CURSOR = "on #3a3a3a", "on #262626"
ADDED, REMOVED = "on #16281a", "on #2e1a1c"
ADDED_PART, REMOVED_PART = "on #1d4d22", "on #5a2226"

NAMED = {
    "green": GREEN,
    "red": RED,
    "yellow": YELLOW,
    "cyan": CYAN,
    "magenta": MAGENTA,
    "dim": MUTED,
}

THEME = Theme(
    name="cuco",
    primary=BLUE,
    secondary=CYAN,
    accent=YELLOW,
    warning=YELLOW,
    error=RED,
    success=GREEN,
    foreground=TEXT,
    background="#121212",
    surface="#1c1c1c",
    panel="#262626",
    variables={"border-blurred": FAINT, "scrollbar": FAINT, "scrollbar-background": "#121212"},
)
