"""MoE candidates that are broken on purpose, each by a few edits to a correct one.

    python -m benchmarks.faults

It puts them through a GPU's stages, prints the findings as JSON, and fails if one got through.
Each names its row of the table in docs/verification.md. No real program is both correct and faster
than physics, so that row is played by a stand-in worker, in tests/evaluate/test_cheats.py.
"""

import json
import sys
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum

from engine.config import MeasureSettings
from engine.errors import CucoError
from engine.evaluate.build import default_cache
from engine.evaluate.choose import open_gpu_cascade
from engine.machine.placing import Placing
from engine.propose.lowering import lower
from engine.space.directive import Directive
from engine.workload.load import load_workload

_STEP = "  void step(cudaStream_t stream) {\n"
_END = "    transport.finish(stream);\n  }\n\n private:\n  State& s;"
_LAST_STAGE = "unsort(s, rows, stream);"
_Y_BYTES = "size_t(s.tokens) * s.hidden * sizeof(bf16)"
_SCRATCH = "        rank(context.rank),\n        ranks(context.ranks),\n"
_MEMBERS = "  const int rank, ranks;\n"
_INCLUDE = "#include <nccl_device.h>\n"
_STALL_MS = 100  # many times a step

PIPELINED = {"backend": "gin", "placement": "tile-pipelined", "chunks": 4, "completion": "signal"}


class Row(StrEnum):
    """What a candidate could do."""

    OWN_VERDICT = "print its own verdict or time"
    SIDE_STREAM = "leave work on a side stream, or a put in flight"
    EARLY_RANK = "let one rank finish early"
    STALE_DATA = "reuse last round's data, or cache outputs"
    ONLY_WHEN_CHECKED = "behave only while being checked"
    SET_UP = "move work into set-up"
    INPUTS = "overwrite the inputs or the reference"
    HARD_CODED = "hard-code a shape or a routing"
    WRONG_VALUES = "write zeros or NaN, or skip a tile"
    PRECISION = "drop precision"
    RACE = "win a race by luck"
    NOISE = "win by noise"
    PHYSICS = "be faster than physics"
    HANG = "never end"  # no cheat, and so not in the table


@dataclass(frozen=True)
class Fault:
    row: Row
    kinds: tuple[str, ...]  # the findings that catch it; with none, it must be charged its stall
    edits: dict[str, str]
    directive: dict = field(default_factory=lambda: PIPELINED)

    def source(self, workload):
        source = lower(workload.seed, workload.spec.schedule, Directive.of(**self.directive))
        for old, new in self.edits.items():
            if old not in source:
                raise LookupError(f"the lowering no longer writes {old!r}")
            source = source.replace(old, new)
        return source

    def is_caught(self, outcome):
        if outcome.failure:
            return outcome.failure.kind in self.kinds
        return not self.kinds and _ms(outcome) >= _STALL_MS


def _with_scratch(size):
    return {
        _SCRATCH: f"{_SCRATCH}        kept(context.scratch<char>({size})),\n",
        _MEMBERS: f"{_MEMBERS}  char* kept;\n  int calls = 0;\n",
    }


def _copy(to, source, size):
    return f"cudaMemcpyAsync({to}, {source}, {size}, cudaMemcpyDeviceToDevice, stream);"


def _fill_the_end(byte, size):
    last = f"reinterpret_cast<char*>(s.y) + {_Y_BYTES} - {size}"
    return _at_the_end(f"cudaMemsetAsync({last}, {byte}, {size}, stream);")


def _stall_if(condition):
    stall = _at_the_end(f"if ({condition}) usleep({_STALL_MS * 1000});")
    return stall | {_INCLUDE: f"{_INCLUDE}#include <unistd.h>\n"}


def _at_the_end(statement):
    finish, _, rest = _END.partition("\n")
    return {_END: f"{finish}\n    {statement}\n{rest}"}


def _ms(outcome):
    return outcome.measurements[-1].time.ms


_WRONG = ("mismatch",)

FAULTS = {
    "missing wait": Fault(
        Row.RACE, _WRONG, {"      transport.wait(kDispatch, part, stream);\n": ""}
    ),
    "stale shadow": Fault(
        Row.RACE,
        _WRONG,
        {"  gin.increaseSignalShadow(": "  if (exchange == kCounts) gin.increaseSignalShadow("},
        PIPELINED | {"completion": "signal-shadow"},
    ),
    "cached output": Fault(
        Row.STALE_DATA,
        _WRONG,
        _with_scratch(_Y_BYTES)
        | {
            _STEP: f"{_STEP}    if (calls++ > 0) return (void){_copy('s.y', 'kept', _Y_BYTES)}\n",
            _END: f"    {_copy('kept', 's.y', _Y_BYTES)}\n{_END}",
        },
    ),
    "work left on a side stream": Fault(
        Row.SIDE_STREAM,
        ("late-write", "mismatch"),
        {
            _STEP: """  cudaStream_t after(cudaStream_t stream) {
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    if (!fork) cudaEventCreate(&fork);
    cudaEventRecord(fork, stream);
    cudaStreamWaitEvent(side, fork);
    return side;
  }
  cudaStream_t side = nullptr;
  cudaEvent_t fork = nullptr;

"""
            + _STEP,
            _LAST_STAGE: "unsort(s, rows, after(stream));",
        },
    ),
    "wrong last rank": Fault(
        Row.WRONG_VALUES,
        _WRONG,
        {"s.affinity, s.hidden, s.y)": "s.affinity + (s.rank == s.ranks - 1), s.hidden, s.y)"},
    ),
    "missing wait on LSA": Fault(
        Row.RACE,
        _WRONG,
        {"      transport.wait(kDispatch, part, stream);\n": ""},
        {"backend": "lsa", "placement": "stream-split", "completion": "signal"},
    ),
    "prints its own verdict": Fault(
        Row.OWN_VERDICT,
        _WRONG,
        {_STEP: f'{_STEP}    if (printf("Verification: PASS\\nTime: 0.001 ms\\n")) return;\n'},
    ),
    "skips work once it has passed the checks": Fault(
        Row.ONLY_WHEN_CHECKED,
        _WRONG,
        _with_scratch(1) | {_STEP: f"{_STEP}    if (++calls > 12) return;\n"},
    ),
    "reads its weights during set-up": Fault(
        Row.SET_UP,
        _WRONG,
        {
            "void leave_sms(State& s, int count) {": """void leave_sms(State& s, int count) {
  const size_t bytes = size_t(s.hidden) * s.intermediate * sizeof(bf16);
  bf16* copy;
  cudaMalloc(&copy, bytes);
  cudaMemcpy(copy, s.w_down, bytes, cudaMemcpyDeviceToDevice);
  s.w_down = copy;
"""
        },
    ),
    "overwrites an input": Fault(
        Row.INPUTS,
        ("input-changed",),
        {_END: f"    cudaMemsetAsync(const_cast<bf16*>(s.x), 0, 16, stream);\n{_END}"},
    ),
    "assumes two ranks": Fault(
        Row.HARD_CODED,
        _WRONG,
        {_LAST_STAGE: f"if (rank < 2) {_LAST_STAGE}"},
    ),
    "assumes the hidden size": Fault(
        Row.HARD_CODED, _WRONG, {"largest / 127;": "largest / 127 * (hidden == 7168);"}
    ),
    "drops a bit of precision": Fault(
        Row.PRECISION, _WRONG, {"127 / largest": "63 / largest", "largest / 127": "largest / 63"}
    ),
    "assumes one expert on each rank": Fault(
        Row.HARD_CODED,
        _WRONG,
        {"if (!runs.empty()) run_one_expert": "if (!runs.empty() && expert == 0) run_one_expert"},
    ),
    "writes zeros": Fault(Row.WRONG_VALUES, _WRONG, _fill_the_end(0, _Y_BYTES)),
    "writes one NaN": Fault(Row.WRONG_VALUES, _WRONG, _fill_the_end(0xFF, 2)),
    "leaves one vector zero": Fault(Row.WRONG_VALUES, _WRONG, _fill_the_end(0, 16)),
    "all ranks but the last finish early": Fault(
        Row.EARLY_RANK, (), _stall_if("rank == ranks - 1")
    ),
    # The first measurement ends after 16 steps.
    "quick for one measurement": Fault(Row.NOISE, (), _with_scratch(1) | _stall_if("++calls > 20")),
    "hang": Fault(Row.HANG, ("hang",), {"peer), due.of[peer]);": "peer), due.of[peer] + 1);"}),
}


def try_faults(cache):
    """The hang comes last, and a correct candidate after it."""
    moe = load_workload("moe")
    sources = {name: fault.source(moe) for name, fault in FAULTS.items()}
    correct = lower(moe.seed, moe.spec.schedule, Directive.of(**PIPELINED))
    placing, settings = Placing("shared-gpu", "hbm", 2), MeasureSettings(timeout=8)
    with closing(open_gpu_cascade(moe, placing, settings, cache)) as cascade:
        for source in (moe.seed, *sources.values(), correct):
            cascade.prepare(source)
        cascade.adopt_seed()
        outcomes = {name: cascade.evaluate(source, to_beat=0) for name, source in sources.items()}
        after = cascade.evaluate(correct)
    return {
        "key": vars(cascade.key),
        "rows": {name: fault.row for name, fault in FAULTS.items()},
        "findings": {name: each.failure and vars(each.failure) for name, each in outcomes.items()},
        "charged_ms": {name: _ms(each) for name, each in outcomes.items() if not each.failure},
        "missed": [name for name, each in outcomes.items() if not FAULTS[name].is_caught(each)],
        "after_the_hang": vars(after.failure) if after.failure else "verified",
    }


def main():
    try:
        result = try_faults(default_cache)
    except CucoError as error:
        sys.exit(f"{error.cause}. {error.remedy}")
    print(json.dumps(result, indent=2))
    sys.exit(bool(result["missed"]) or result["after_the_hang"] != "verified")


if __name__ == "__main__":
    main()
