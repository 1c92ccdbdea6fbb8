"""The largest inputs that are taken, as docs/limits.md states them. `cuco --help` loads this."""

KIB, MIB = 1 << 10, 1 << 20

MAX_SOURCE_BYTES = 4 * MIB  # of the file that is searched, and so of every candidate
MAX_BLOCKS = 1000  # evolve blocks in it
MAX_ANALYSED_CALLS = 2000  # launches, copies and collectives that the fast path follows
MAX_OVERLOADS = 100  # functions of one name in a source that it follows
MAX_FILE_BYTES = 64 * MIB  # of any other, such as a header
MAX_SETTINGS_BYTES = 256 * KIB  # of a TOML file or a hostfile
MAX_REPLY = 2_000_000  # characters; several times what any model writes in one call
MAX_EDITS = 1000  # in one reply
MAX_RESPONSE_BYTES = 128 * MIB  # that a server sends for one reply, with its thinking and framing
MAX_RESULT_BYTES = 16 * MIB  # of each file that an evaluator writes
MAX_LOG_BYTES = 64 * KIB  # that are kept of what one process prints
MAX_RANKS = 64  # kMaxRanks in cuco_rows.h
MAX_ISLANDS = 64


def in_units(count: int) -> str:
    return f"{count // MIB} MiB" if count >= MIB else f"{count // KIB} KiB"


def cut_note(left_out: int, unit: str = "bytes") -> str:
    """What stands for the middle of a long log."""
    return f"\n[... {left_out:,} {unit} were cut here ...]\n"


def shortened(log: str, most: int = MAX_LOG_BYTES) -> str:
    """Its start and its end, if it has more bytes than that."""
    data, half = log.encode(errors="replace"), most // 2
    if len(data) <= most:
        return log
    ends = (each.decode(errors="ignore") for each in (data[:half], data[-half:]))
    return cut_note(len(data) - 2 * half).join(ends)
