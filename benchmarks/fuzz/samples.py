"""Sound inputs to start from, and the words that each kind of parser looks for."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]


def files(*patterns):
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


SOURCE = """// Directive: backend=gin placement=tile-pipelined chunks=4 completion=signal
#include "cuco.h"
struct State { const char* name = "a \\"b\\" // c"; char quote = '"'; };
// EVOLVE-BLOCK-START kernels
#define WIDTH (8)  /* cuco: tune 4 8 */
constexpr int kSlices = 4;  // cuco: tune 2 4 8
__global__ void scale(float* x, int count) {
  const int at = blockIdx.x * 128 + threadIdx.x;
  if (at < count) x[at] *= 2;
}
// EVOLVE-BLOCK-END
int frozen(int value) { return value + 1; }
/* EVOLVE-BLOCK-START schedule */
void step(State& s, ncclGin gin) {
  scale<<<8, 128, 0, stream>>>(s.x, s.count);
  gin.put(team, peer, window, 0, window, 0, 64, ncclCoopCta());
  gin.waitSignal(ncclCoopCta(), 0, 1);
}
// EVOLVE-BLOCK-END
CUCO_WORKLOAD(State, Schedule)
"""
SCRIPT = "# EVOLVE-BLOCK-START\nTILE: int = 32  # cuco: tune 16, 32\n# EVOLVE-BLOCK-END\n"
SOURCE_WORDS = (
    *("// EVOLVE-BLOCK-START a\n", "// EVOLVE-BLOCK-END\n", "EVOLVE-BLOCK-", "evolve", "#define "),
    *("// cuco: tune 1", "cuco:", "const ", "constexpr int k = 1;", "// Directive: ", 'R"('),
    *("#include ", "int main(", "ncclSend(", "ncclGetLsaPointer(", "::", "<<<", "__global__"),
    "// EVOLVE-BLOCK-START\nconst int k = 1;  // cuco: tune 1 2\n// EVOLVE-BLOCK-END\n",
)

_EDITED = SOURCE.replace("*= 2", "*= 3")
_BLOCK = _EDITED[_EDITED.index("// EVOLVE") : _EDITED.index("int frozen")]
HUNK = "<<<<<<< SEARCH\n  if (at < count) x[at] *= 2;\n=======\n  x[at] *= 3;\n>>>>>>> REPLACE\n"
REPLIES = (
    HUNK,
    f"Like this: ```cuda\n{HUNK.replace('  if (at < count) ', '')}```\nIt is quicker.",
    f"```cpp\n{_BLOCK}```",
    _EDITED,
    "```\n" + "".join(each for each in _EDITED.splitlines(True) if "EVOLVE" not in each) + "```",
    "```\n" + "".join(_BLOCK.splitlines(True)[1:-1]) + "```",
)
REPLY_WORDS = (
    *("<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "```\n", "```json\n", "```", "~~~"),
    *("// ... rest unchanged\n", "{ /* ", "the same", "\n// ", HUNK, _BLOCK, *SOURCE_WORDS[:2]),
)

_DIRECTIVE = {"backend": "gin", "placement": "tile-pipelined", "chunks": 4, "contexts": "N"}
_STATED = json.dumps({"directive": _DIRECTIVE, "rationale": "It hides the copy."})
ANSWERS = (_STATED, f"Here it is.\n```json\n{_STATED}\n```\n")
JSON_WORDS = ('{"', '"a": ', '{"a": 1}', "```json\n", "```", "NaN", "[1]", ": ", '": ')

EVENTS = (
    '[{"type": "message_start", "message": {"usage": {"input_tokens": 12}}},'
    ' {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},'
    ' {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "a reply"}},'
    ' {"delta": {"stop_reason": "refusal", "stop_details": {"category": "none"}},'
    '  "usage": {"output_tokens": 3}}]',
)
METRICS = (
    '{"combined_score": 1.5, "public": {"time_ms": 2}, "private": {"a": 1}, '
    '"text_feedback": "Go higher.", "correct": true, "error": null}',
)
MESSAGES = ('{"token": "abc", "rank": 1}', '{"errand": "loads", "cards": ["GPU-1"]}')

TOML_WORDS = (
    *(" = ", "\n[", "]\n", "\n[[check]]\n", "\nunknown = 1\n", '"""', "'''", "a.", "# a\n", "1,\n"),
    *('"', " = 1979-05-27\n", ' = "a"\n', " = [1]\n", " = {}\n"),
)
MANIFEST = """source = "seed.cu"
kind = "standalone"
arguments = ["--size", "4"]
ranks = 4
[build]
sources = ["seed.cu"]
include = [".", "/usr/include"]
defines = ["TILE=32"]
flags = ["-O3", "-Xptxas -v"]
libraries = ["m"]
library_folders = ["."]
[environment]
NCCL_DEBUG = "WARN"
"""
EVALUATED = 'source = "seed.cu"\nevaluator = "reference.py"\npython = "/bin/sh"\n'
CONFIG = """[model]
models = "a, b"
command = "./ask.sh 'my model'"
prices.a = { input = 1, output = 2.5 }
[cluster]
hostfile = "~/hosts"
args = "--bind-to none"
time = "2-00:00:00"
sbatch = { qos = "high", exclusive = true }
"""
FLAGS = (
    "-O3 -lineinfo -Xptxas -v,-dlcm=ca -Xcompiler=-Wall,-march=native --fmad false -DTILE=(1<<4)",
    "-U NDEBUG --diag-suppress=177,550 -maxrregcount 64",
)
PINS = ("backend=gin,placement=tile_pipelined chunks=4", "backend=LSA ordering=acq-rel")
HOSTFILES = ("# two hosts\nnode1 slots=8 max_slots=8\nuser@node2:4\nnode1\n",)
SQUEUE = ("12|RUNNING|N/A|None|cuco-s\n13|COMPLETING|2026-01-01T00:00:00|Priority|a|b\n",)
SCONTROL = ("JobId=12\n   Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:h100:4(IDX:0-3),gpu:2\n",)
PRINTED = ("[rank 0] Time: 1.25 ms\nVerification: max error 0\nVerification: PASS\n",)
COMPILER_LOGS = (
    "./seed.cu:3:1:   required from here\n"
    "./a.h:7:12: error: variable or field 'f' declared void\n"
    "./seed.cu:7:14: error: 'cudaThing' was not declared in this scope\n",
    './seed.cu(12): error: expected a ";"\nseed.cu:1:10: fatal error: cub/a.h: No such file\n',
)
PREPROCESSED = (
    '# 1 "./seed.cu"\n# 1 "/usr/include/a.h" 1\nint a;\n# 2 "./seed.cu" 2\n'
    "extern thread_local alignas(16) float tile[];\n"
    "void k(__cuco_grid_constant const Plan plan, float* x) {\n"
    '  asm volatile("ex2.approx.f32 %0, %1;" : "=f"(x[0]) : "f"(x[1]));\n'
    "  auto text = R\"a(<<<)a\"; int big = 1'000; char c = '\"';\n}\n"
    "void run() { if (a) space::k<2, (1 > 0)>[0]<<<f(1), 2>>>(__null);\n"
    "  cudaLaunchKernel((void*)k, 1); p = reinterpret_cast<void*>(&k); }\n",
)
PREPROCESSED_WORDS = (
    *("<<<", ">>>(", "k<<<1, 1>>>();", "asm(", "asm ", "static ", "alignas(", "(void*)", 'R"('),
    *("__cuco_grid_constant ", '\n# 1 "./seed.cu"\n', '"f"(', "%0", "::"),
)
PROGRAM_WORDS = (
    *("ncclGroupStart();", "ncclGroupEnd();", "cudaMalloc(&", "ncclAllReduce(", "<<<", ">>>"),
    *(
        "return;",
        "for (;;) ",
        "if (rank) ",
        "struct A : A {};",
        "#define A A\n",
        "[&] {",
        "&",
        "->",
    ),
    *("int a;\n", "a = a;", "void f() { f(); }\n", "template <class T> ", "const ", "#ifdef A\n"),
)
