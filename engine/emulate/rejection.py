"""Tells a program that does not compile from one that needs what the stand-ins lack."""

import re
from dataclasses import replace

from engine.evaluate.build import first_error
from engine.evaluate.results import Finding, RejectedError
from engine.resources import NATIVE

_UNKNOWN_NAME = re.compile(
    r"'(?P<a>[^']+)' (?:was not declared|has not been declared|does not name a type|in namespace)"
    r"(?: '[^']+')?"
    r"|'(?P<b>[^']+)' is not a member of '(?P<space>[^']+)'"
    r"|'(?P<owner>[^']+)'(?: \{aka[^}]*\})? has no member named '(?P<c>[^']+)'"
    r"|no arguments to '(?P<d>[^']+)' that depend"
)
_VENDORS_NAME = re.compile(
    r"\b(cu[A-Z]|cu(da|blas|rand|fft|dnn|sparse|solver|tlass|te\b|b\b)|CU[A-Z_a-z]|nccl|NCCL"
    r"|P?MPIX?_|nv[a-z/]|NV[A-Z_]|__\w|cooperative_groups|cg\b|wmma|thrust|tex\dD|surf\dD"
    r"|make_cuda|erfc?inv|erfcx|normcdfinv|r?norm(\ddf?|f)\b|cyl_bessel|h2?tanh_approx)"
)
_MISSING_HEADER = re.compile(r"(\S+): No such file")
_STAND_INS_LIMIT = re.compile(r"static assertion failed: (the emulator .*)")
# g++ says this first of a function whose parameter has an unknown type, and then names the type.
_KNOCK_ON_ERROR = re.compile(
    r"^.*error: variable or field '[^'\n]+' declared void\n(?=(?s:.*?)error:)", re.MULTILINE
)


def rejection(log: str, source: str) -> RejectedError:
    finding = first_error(_KNOCK_ON_ERROR.sub("", log), source)
    if reason := _why_unsupported(finding):
        finding = Finding("unsupported", reason, finding.line)
    if finding.line is None:
        finding = _at_the_caller(finding, log, source)
    return RejectedError(finding, log)


def _why_unsupported(error: Finding) -> str | None:
    """A vendor's name that the stand-ins lack says nothing against the program."""
    where = "" if error.line else f" ({error.message.partition(': ')[0]})"
    if header := _MISSING_HEADER.search(error.message):
        is_vendors = _VENDORS_NAME.match(header[1]) and "/" in header[1]
        remedy = "" if is_vendors else "; if it is your own, name its folder with -I or `include`"
        return f"{header[1]}{where} is not emulated{remedy}"
    if (unknown := _UNKNOWN_NAME.search(error.message)) and _VENDORS_NAME.search(unknown[0]):
        return f"{next(filter(None, unknown.group('a', 'b', 'c', 'd')))}{where} is not emulated"
    if "declared with attribute error: inline PTX" in error.message:
        return f"inline PTX{where} is not emulated"
    limit = _STAND_INS_LIMIT.search(error.message)
    return limit[1] if limit else None


def _at_the_caller(finding: Finding, log: str, source: str) -> Finding:
    """An error in a header's template belongs to the line that instantiated it."""
    story = log.partition(" error: ")[0]
    caller = re.search(
        rf"^{re.escape(source)}:(\d{{1,9}}):\d+: +required from", story, re.MULTILINE
    )
    message = re.sub(rf"^{re.escape(str(NATIVE))}\S+ error: ", "", finding.message)
    return replace(finding, message=message, line=int(caller[1])) if caller else finding
