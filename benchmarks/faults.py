"""MoE candidates that are broken on purpose, each by a few edits to a correct one.

    python -m benchmarks.faults

It puts them through a GPU's stages, prints the findings as JSON, and fails if one got through.
"""

import json
import sys
from contextlib import closing
from dataclasses import dataclass, field

from engine.config import MeasureSettings
from engine.errors import CucoError
from engine.evaluate.build import default_cache
from engine.evaluate.choose import open_gpu_cascade
from engine.evaluate.placing import Placing
from engine.propose.lowering import lower
from engine.space.directive import Directive
from engine.workload.load import load_workload

_STEP = "  void step(cudaStream_t stream) {\n"
_END = "    transport.finish(stream);\n  }\n\n private:\n  State& s;"
_LAST_STAGE = "unsort(s, rows, stream);"
_Y_BYTES = "size_t(s.tokens) * s.hidden * sizeof(bf16)"
_SCRATCH = "        rank(context.rank),\n        ranks(context.ranks),\n"
_MEMBERS = "  const int rank, ranks;\n"

PIPELINED = {"backend": "gin", "placement": "tile-pipelined", "chunks": 4, "completion": "signal"}


@dataclass(frozen=True)
class Fault:
    kinds: tuple[str, ...]  # the findings that count as catching it
    edits: dict[str, str]
    directive: dict = field(default_factory=lambda: PIPELINED)

    def source(self, workload):
        source = lower(workload.seed, workload.spec.schedule, Directive.of(**self.directive))
        for old, new in self.edits.items():
            if old not in source:
                raise LookupError(f"the lowering no longer writes {old!r}")
            source = source.replace(old, new)
        return source


def _with_scratch(size):
    return {
        _SCRATCH: f"{_SCRATCH}        kept(context.scratch<char>({size})),\n",
        _MEMBERS: f"{_MEMBERS}  char* kept;\n  int calls = 0;\n",
    }


def _copy(to, source, size):
    return f"cudaMemcpyAsync({to}, {source}, {size}, cudaMemcpyDeviceToDevice, stream);"


_WRONG = ("mismatch",)

FAULTS = {
    "missing wait": Fault(_WRONG, {"      transport.wait(kDispatch, part, stream);\n": ""}),
    "stale shadow": Fault(
        _WRONG,
        {"  gin.increaseSignalShadow(": "  if (exchange == kCounts) gin.increaseSignalShadow("},
        PIPELINED | {"completion": "signal-shadow"},
    ),
    "cached output": Fault(
        _WRONG,
        _with_scratch(_Y_BYTES)
        | {
            _STEP: f"{_STEP}    if (calls++ > 0) return (void){_copy('s.y', 'kept', _Y_BYTES)}\n",
            _END: f"    {_copy('kept', 's.y', _Y_BYTES)}\n{_END}",
        },
    ),
    "work left on a side stream": Fault(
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
        _WRONG,
        {"s.affinity, s.hidden, s.y)": "s.affinity + (s.rank == s.ranks - 1), s.hidden, s.y)"},
    ),
    "missing wait on LSA": Fault(
        _WRONG,
        {"      transport.wait(kDispatch, part, stream);\n": ""},
        {"backend": "lsa", "placement": "stream-split", "completion": "signal"},
    ),
    "prints its own verdict": Fault(
        _WRONG,
        {_STEP: f'{_STEP}    if (printf("Verification: PASS\\nTime: 0.001 ms\\n")) return;\n'},
    ),
    "skips work once it has passed the checks": Fault(
        _WRONG, _with_scratch(1) | {_STEP: f"{_STEP}    if (++calls > 12) return;\n"}
    ),
    "reads its weights during set-up": Fault(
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
        ("input-changed",),
        {_END: f"    cudaMemsetAsync(const_cast<bf16*>(s.x), 0, 16, stream);\n{_END}"},
    ),
    "assumes two ranks": Fault(
        _WRONG,
        {_LAST_STAGE: f"if (rank < 2) {_LAST_STAGE}"},
    ),
    "assumes the hidden size": Fault(
        _WRONG, {"largest / 127;": "largest / 127 * (hidden == 7168);"}
    ),
    "drops a bit of precision": Fault(
        _WRONG, {"127 / largest": "63 / largest", "largest / 127": "largest / 63"}
    ),
    "hang": Fault(("hang",), {"peer), due.of[peer]);": "peer), due.of[peer] + 1);"}),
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
        failures = {name: cascade.evaluate(source).failure for name, source in sources.items()}
        after = cascade.evaluate(correct)
    return {
        "key": vars(cascade.key),
        "findings": {name: failure and vars(failure) for name, failure in failures.items()},
        "missed": [n for n, f in failures.items() if not f or f.kind not in FAULTS[n].kinds],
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
