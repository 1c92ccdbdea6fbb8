"""What a program's text says about how it should be run and searched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from engine.fastpath.analyse import Analysis, analyse
from engine.workload.blocks import find_blocks, line_at
from engine.workload.comments import literals_of, without_comments
from engine.workload.entry import has_main
from engine.workload.marks import find_marks
from engine.workload.spec import MAX_RANKS

_USUAL_RANKS = 2
_MPI_UNDER_A_MACRO = re.compile(
    r"#[ \t]*if(?:def\s+|\s+defined\W+)(\w+)\W*?$"
    r"(?:(?!#[ \t]*(?:el|endif|ifdef|if\s+defined)).)*?\bMPI_Init",
    re.MULTILINE | re.DOTALL,
)
_CONSTANT = re.compile(
    r"^[ \t]*(?:#[ \t]*define[ \t]+(\w+)[ \t]+\(?(\d+)\)?[ \t]*\r?$"
    r"|[\w: \t]*\bconst(?:expr)?\b[\w: \t]*?\b(\w+)[ \t]*=[ \t]*(\d+)[uUlL]*[ \t]*;)",
    re.MULTILINE,
)
_TUNABLE = re.compile(r"tile|block|thread|chunk|stage|unroll|warps|vec|cta", re.IGNORECASE)


class Constant(NamedTuple):
    name: str
    value: int
    line: int


class Ranks(NamedTuple):
    number: int
    reason: str | None  # None if nothing in the source says
    is_required: bool = False


@dataclass(frozen=True)
class Survey:
    analysis: Analysis
    has_main: bool
    ranks: Ranks
    blocks: int
    knobs: list[str]
    likely_knobs: list[Constant]
    prints_verdict: bool
    prints_time: bool
    shape: list[str]
    outputs: list[str]
    uses_openmp: bool
    mpi_macro: str | None  # it starts MPI only if this is defined
    drives_many_gpus: bool


def survey(source: str, others: str) -> Survey:
    """`others` is the text of its headers and other sources."""
    analysis, own = analyse(source), without_comments(source)
    code = f"{own}\n{without_comments(others)}"
    strings = "\n".join(literals_of(code))
    knobs = [mark.name for mark in find_marks(source)]
    return Survey(
        analysis=analysis,
        has_main=has_main(code),
        ranks=_ranks(source, code, analysis),
        blocks=len(find_blocks(source)),
        knobs=knobs,
        likely_knobs=[each for each in _likely_knobs(own, analysis) if each.name not in knobs],
        prints_verdict="Verification:" in strings and "PASS" in strings,
        prints_time=bool(re.search(r'(?:"|\\n|\] ?)Time:(?s:.{0,60}?)(?:\b|f|g)ms\b', strings)),
        shape=list(dict.fromkeys(re.findall(r'\bshape\(\s*"([A-Za-z_]\w*)"', code))),
        outputs=list(dict.fromkeys(re.findall(r'\boutput<[^>]+>\(\s*"([\w-]+)"', code))),
        uses_openmp=bool(re.search(r"#\s*(pragma\s+omp|include\s*<omp\.h>)", code)),
        mpi_macro=_mpi_macro(code),
        drives_many_gpus="ncclCommInitAll" in code and "MPI_Init" not in code,
    )


def _mpi_macro(code: str) -> str | None:
    found = _MPI_UNDER_A_MACRO.search(code)
    return found[1] if found and not re.search(rf"#\s*define\s+{found[1]}\b", code) else None


def _constants(code: str) -> Iterator[Constant]:
    for found in _CONSTANT.finditer(code):
        value = int((found[2] or found[4])[:18])
        yield Constant(found[1] or found[3], value, line_at(code, found.start()))


def _likely_knobs(code: str, analysis: Analysis) -> list[Constant]:
    """A launch's block size, or a name that sounds like a way to cut the work."""
    sizes = set(re.findall(r"\w+", " ".join(each.block or "" for each in analysis.launches)))
    constants = (each for each in _constants(code) if each.value > 0)
    return [each for each in constants if each.name in sizes or _TUNABLE.search(each.name)]


def _ranks(source: str, code: str, analysis: Analysis) -> Ranks:
    constants = {each.name: str(each.value) for each in _constants(code)}
    counts = re.findall(r"MPI_Comm_size\s*\(\s*MPI_COMM_WORLD\s*,\s*&\s*(\w+)", code)
    for name in (*counts, *["ranks"] * analysis.harnessed):
        for other in re.findall(
            rf"(?:if\s*\([\w.]*\b{name}\s*!=|assert\s*\({name}\s*==)\s*(\w+)", code
        ):
            if count := _rank_count(constants.get(other, other)):
                return Ranks(count, f"it insists on {name} = {other}", is_required=True)
    told = re.search(r"\b(?:mpirun|mpiexec|srun)\b.*?\s-(?:np?|-ntasks)[ =]?(\d+)", source)
    if told and (count := _rank_count(told[1])):
        return Ranks(count, f"as the command on line {line_at(source, told.start())} has it")
    if not analysis.harnessed and "MPI_Init" not in code:
        return Ranks(1, "it does not use MPI, so it is one process")
    return Ranks(_USUAL_RANKS, None)


def _rank_count(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,2}", text) and 1 <= int(text) <= MAX_RANKS else None
