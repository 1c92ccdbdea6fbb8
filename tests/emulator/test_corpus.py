"""Small MPI + NCCL programs that each break one rule under -D FAULT, and keep it without.

The emulator must find every fault and pass every corrected twin. The twins also meet real NCCL,
so that the emulator's headers cannot drift from it. A program's head comment has these fields:

    covers    names from RULES
    finding   the kind to be reported, or several if the fault can fairly be called any of them
    ranks     2 unless given
    nodes     1 unless given
    since     the first NCCL that has all it uses, if that is not the oldest supported
    no card   why the twin cannot run on one GPU

A finding must name a line that ends in `// reported`, and a race must name two if two are marked.
"""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from engine.confine.process import Process, describe_exit
from engine.evaluate.build import Builder
from engine.machine.gpus import find_gpus
from engine.machine.placing import Placing
from engine.machine.target import choose_target
from engine.machine.toolchain import OLDEST_NCCL, Version, dotted, find_toolchain
from tests.conftest import ROOT

CORPUS = ROOT / "tests/data/corpus"
SEEDS = (1, 2, 3)
TWIN_SECONDS = 20
# If something made every twin hang, waiting for them all would hold the card for minutes.
CARD_SECONDS = 300
# On a shared card a correct program can hang; see docs/targets.md. A wrong answer gets no retry.
TRIES_AFTER_A_HANG = 2
TWINS_AT_ONCE = 6
LOG_CHARACTERS = 600

RULES = {
    "GIN": """
        signals-per-context context-count put-is-asynchronous rail-connections
        one-transfer-per-coop source-written-first put-value strong-signal weak-signal
        signal-strength-flag no-order-across-contexts no-order-across-peers no-order-between-puts
        no-order-within-a-put no-order-with-lsa flush-is-local flush-scope counters get
        source-reuse destination-reuse wait-is-at-least wait-wraps wait-acquires read-signal
        reset inc-or-add shadow va-signals no-bounds-checks""",
    "counting across rounds": """
        absolute-count shadow-count baseline baseline-per-block signal-per-sender weak-count
        empty-put""",
    "barriers": """
        barrier-count barrier-index barrier-rounds barrier-joins-one-coop barrier-session
        barrier-memory-order fence-level fence-contexts fence-leaves-sources barrier-handle""",
    "LSA, teams and coops": """
        lsa-flags lsa-pointers team-ranks whole-coop cta-is-one-dimensional warp-span-ids multimem
        reduce-copy""",
    "windows and set-up": """
        window-memory window-alignment collective-set-up grouped-set-up deregistration
        window-sizes symmetric-offsets null-window requirements nccl-2.28""",
    "progress": "residency stream-concurrency lazy-loading collective-order time-outs",
    "host one-sided calls": "host-put-order host-put-target copy-engine-collectives",
    "CUDA": """
        streams-and-events block-order shared-memory host-access array-bounds divergence
        traffic-at-the-end""",
}


@dataclass(frozen=True)
class Program:
    path: Path
    covers: list[str]
    kinds: list[str]
    marked: set[int]
    ranks: int
    nodes: int
    since: Version
    no_card: str | None

    @property
    def name(self):
        return self.path.stem

    def is_named_by(self, finding):
        needed = min(2, len(self.marked)) if finding["kind"] == "race" else 1
        return finding["kind"] in self.kinds and len(self.marked & set(finding["lines"])) >= needed


def read_program(path):
    text = path.read_text()
    fields = dict(re.findall(r"^// ([a-z ]+): (.+)", text.partition("\n//\n")[2], re.MULTILINE))
    lines = enumerate(text.splitlines(), 1)
    program = Program(
        path,
        covers=fields.pop("covers").split(", "),
        kinds=fields.pop("finding").split(", "),
        marked={number for number, line in lines if line.endswith("// reported")},
        ranks=int(fields.pop("ranks", 2)),
        nodes=int(fields.pop("nodes", 1)),
        since=tuple(map(int, fields.pop("since", dotted(OLDEST_NCCL)).split("."))),
        no_card=fields.pop("no card", None),
    )
    assert program.marked, f"{path.name} marks no line"
    assert not fields, f"{path.name} has unknown fields"
    return program


PROGRAMS = [read_program(path) for path in sorted(CORPUS.glob("*.cu"))]
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)


def test_every_rule_is_covered():
    covered = {rule for program in PROGRAMS for rule in program.covers}
    assert covered == set(" ".join(RULES.values()).split())


@pytest.fixture
def emulate(cuco, emulator, tmp_path, monkeypatch):
    """Returns the findings."""
    monkeypatch.chdir(tmp_path)

    def check(program, seed, *flags, code):
        layout = ("--target", "emulator", "--ranks", program.ranks, "--nodes", program.nodes)
        result = cuco("check", program.path, *layout, *flags, "--seed", seed, "--json", code=code)
        return json.loads(result.stdout)["findings"]

    return check


@each_program
def test_the_fault_is_found(program, emulate):
    for seed in SEEDS:
        findings = emulate(program, seed, "-D", "FAULT", code=1)
        wanted = f"seed {seed}: wanted {program.kinds} at lines {sorted(program.marked)}"
        assert any(map(program.is_named_by, findings)), f"{wanted}, got {findings}"


@each_program
def test_the_twin_has_no_findings(program, emulate):
    for seed in SEEDS:
        assert emulate(program, seed, code=0) == []


def twins_header(programs):
    includes = [f'namespace {p.name} {{\n#include "{p.path.name}"\n}}\n' for p in programs]
    entries = ", ".join(f'{{"{p.name}", {p.name}::main}}' for p in programs)
    return f"{''.join(includes)}const std::map<std::string, int (*)()> kTwins = {{{entries}}};\n"


def build_twins(tools, arch, folder):
    """One executable with every twin that this NCCL can compile. Returns it and those programs."""
    programs = [program for program in PROGRAMS if program.since <= tools.nccl.version]
    (folder / "twins.h").write_text(twins_header(programs))
    includes = (folder, CORPUS, CORPUS / "threads", tools.nccl.header.parent)
    command = [
        tools.nvcc.path,
        *("-std=c++20", "--expt-relaxed-constexpr", "--extended-lambda", "-cudart=none"),
        f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}",
        # Each call would inline every GIN backend, and the plugin sits behind the proxy alone.
        *(f"-DNCCL_GIN_{backend}_ENABLE=0" for backend in ("GDAKI", "GPI", "EFA_GDA")),
        *(f"-I{each}" for each in includes),
        CORPUS / "threads/main.cu",
        *tools.nccl.link_flags(),
        *tools.cudart.link_flags(),
        *("-lpthread", "-o", folder / "twins"),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "twins", programs


@pytest.mark.nvcc
def test_the_twins_build_against_the_newest_nccl(tmp_path):
    _, built = build_twins(find_toolchain(), "sm_90", tmp_path)
    assert built == PROGRAMS


@pytest.mark.nvcc
def test_the_twins_build_against_the_oldest_nccl(tmp_path, monkeypatch):
    monkeypatch.setenv("NCCL_HOME", str(Path(sys.prefix, "oldest-nccl/nvidia/nccl")))
    tools = find_toolchain()
    assert tools.nccl.version == OLDEST_NCCL
    _, built = build_twins(tools, "sm_90", tmp_path)
    assert len(built) > len(PROGRAMS) / 2


def card_environment(program, tools, gpu, plugin):
    link = "hbm" if program.nodes == 1 else "pcie"
    target = choose_target(Placing("shared-gpu", link, program.ranks), [gpu], tools.nccl)
    node_size = {"NCCL_LSA_TEAM_SIZE": str(program.ranks // program.nodes)}
    return tools.environment() | target.environment(plugin) | node_size


def failure_on_card(program, twins, environment, deadline):
    seconds = min(TWIN_SECONDS, deadline - time.monotonic())
    if seconds <= 0:
        return f"{program.name} was not started, for lack of time"
    command = [twins, program.name, str(program.ranks)]
    with closing(Process(command, environment, twins.parent)) as process:
        with suppress(subprocess.TimeoutExpired):
            process.popen.wait(seconds)
        code, log = process.popen.returncode, process.log()
    if code == 0 and log.count("PASS") == program.ranks:
        return None
    ending = f"still ran after {seconds:.0f} s" if code is None else describe_exit(code)
    return f"{program.name} {ending}\n{log[-LOG_CHARACTERS:]}"


@pytest.mark.gpu
def test_the_twins_pass_on_a_card(tmp_path, build_cache):
    deadline = time.monotonic() + CARD_SECONDS
    tools, gpu = find_toolchain(), find_gpus()[0]
    with closing(Builder(tools, gpu.arch, build_cache)) as builder:
        building = builder.plugin()
        twins, built = build_twins(tools, gpu.arch, tmp_path)
        plugin = building.result()

    def run(program):
        environment = card_environment(program, tools, gpu, plugin)
        for _ in range(1 + TRIES_AFTER_A_HANG):
            failure = failure_on_card(program, twins, environment, deadline)
            if not failure or "still ran" not in failure:
                break
            print(failure)
        return failure

    runnable = [program for program in built if not program.no_card]
    with ThreadPoolExecutor(TWINS_AT_ONCE) as pool:
        failures = list(filter(None, pool.map(run, runnable)))
    summary = f"{len(runnable) - len(failures)} of {len(runnable)} twins passed on {gpu.name}"
    print(summary)
    if failures:
        pytest.fail("\n".join([*failures, summary]), pytrace=False)
