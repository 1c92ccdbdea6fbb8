"""Errors that a person can act on. Anything else that is raised is a bug."""

import difflib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from engine.storage import disk_remedy, is_damage


class CucoError(Exception):
    """The work could not be done."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str, detail: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.detail = detail


class InputError(CucoError):
    """A flag, a file or the repository is wrong."""

    exit_code = 2


class PausedError(CucoError):
    """A run in the foreground has paused, and a person must resume it."""

    exit_code = 3


class MachineError(CucoError):
    """The toolchain or the card is missing or broken. No candidate is to blame."""


class VersionError(MachineError):
    """The user has pointed us at a library that is too old."""

    exit_code = InputError.exit_code


class SetbackError(MachineError):
    """A session tries the work again, and pauses after `tries` of these in a row."""

    tries = 3

    def last_words(self) -> tuple[str, str]:
        """The pause's cause and remedy."""
        return self.cause, self.remedy


class JobLostError(SetbackError):
    """The allocation was pre-empted, cancelled or used up."""

    def last_words(self) -> tuple[str, str]:
        remedy = "Check the job's time limit, memory and partition, then run `cuco resume`."
        return f"{self.tries} jobs in a row were lost: {self.cause}", remedy


class BusyError(SetbackError):
    """Someone else is using the card, and has been waited for."""

    tries = 1


def store_error(error: BaseException, store: object = None) -> InputError:
    store = store or getattr(error, "__notes__", ["the session's store"])[0]
    if is_damage(error):
        return damaged_store(error, store)
    remedy = disk_remedy(error) or "Check the disk and the file's permissions"
    return InputError(f"{store} cannot be used: {error}", f"{remedy}, then try again.")


def damaged_store(sign: object, store: object) -> InputError:
    return InputError(
        f"{store} cannot be used, because it is damaged: {sign}",
        "Restore its folder in .cuco/sessions from a copy. Or start a new session, and give it "
        "the best result with `cuco seed cuco/SESSION/best`: the commits are safe in git.",
    )


@contextmanager
def as_cuco_errors() -> Iterator[None]:
    """What goes wrong with the disk is no bug either."""
    try:
        yield
    except (sqlite3.Error, zlib.error) as error:
        raise store_error(error) from None
    except BrokenPipeError:  # click ends quietly when a pager closes
        raise
    except OSError as error:
        remedy = disk_remedy(error) or "Check that file's permissions and the free disk space"
        raise CucoError(str(error), f"{remedy}.") from None


def as_listed(given: str, valid: Iterable[str]) -> str:
    """The valid name that differs from it only in letter case, if there is just one."""
    alike = [name for name in valid if name.lower() == given.lower()]
    return alike[0] if len(alike) == 1 else given


def choices(wrong: str, valid: Iterable[str]) -> str:
    """A remedy for a misspelt name."""
    names = list(valid)
    nearest = difflib.get_close_matches(wrong, names, n=1)
    nearest = nearest or difflib.get_close_matches(wrong.lower(), names, n=1)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{hint}Choose from: {', '.join(names)}."
