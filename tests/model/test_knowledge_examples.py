"""Every example in a card meets real NCCL, and runs in the emulator under tests/data/knowledge."""

import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import tree_sitter_cuda
from tree_sitter import Language, Parser

from engine.emulate.build import build_program
from engine.emulate.run import Limits, Trial, run_all
from engine.emulate.toolkit import Toolkit
from engine.machine.toolchain import OLDEST_NCCL, find_toolchain
from engine.model.knowledge import bundled_cards
from engine.resources import NATIVE
from tests.conftest import ROOT

DRIVER = ROOT / "tests/data/knowledge"
NEWEST = (2, 32, 7)
# Between them they are offered every card.
VERSIONS = (NEWEST, (2, 29, 2), OLDEST_NCCL)
SCHEDULES = range(8)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
WAIT = re.compile(
    rb"\.(wait\w*|flush|sync|begin|finish)\(|^(await_|meet_|__syncthreads|while \(flag_at)"
    rb"|cudaStreamWaitEvent"
)
OBJECTIONS = {"race", "in-flight", "deadlock"}
# The driver's scenes that run a card, unless one has its name.
SCENES = {
    "gin-puts": ("gin-barrier",),
    "gin-barriers": ("gin-barrier",),
    "gin-barrier-sessions": ("gin-session",),
    "gin-signals": ("gin-signal",),
    "gin-shadows": ("gin-shadow",),
    "lsa-pointers": ("lsa-barrier",),
    "lsa-barriers": ("lsa-barrier", "lsa-reduction"),
    "lsa-flags": ("lsa-flag",),
    "tile-fused-gin": ("gin-fused",),
    "tile-fused-lsa": ("lsa-fused",),
    **dict.fromkeys(
        ("streams", "deferred", "stream-split", "tile-pipelined"), ("gin-signal", "host")
    ),
}


def cards_of(version):
    fronts = ((card, card.front.since, card.front.before or (9,)) for card in bundled_cards())
    return [card for card, since, before in fronts if since <= version < before]


def write_examples(folder, version, change=lambda name, code: code):
    text = ""
    for card in cards_of(version):
        text += f"#define CARD_{re.sub('[-.]', '_', card.name)}\n"
        text += "".join(change(card.name, code) for _, code in FENCE.findall(card.text))
    (folder / "cards.h").write_text(text)


def nodes_under(node):
    yield node
    for child in node.children:
        yield from nodes_under(child)


class Probed:
    """The examples of one version, changed so that each function says when it runs, and each wait
    can be left out. One build then serves every test."""

    def __init__(self, toolkit, folder, version):
        self.functions, self.waits = [], []
        write_examples(folder, version, self._probe)
        flags = [f"-I{folder}", f"-I{NATIVE / 'include'}"]
        self.program = build_program(toolkit, DRIVER, "./probed.cu", "main", flags)

    def _probe(self, card, code):
        data, additions = code.encode(), []
        tree = Parser(Language(tree_sitter_cuda.language())).parse(data)
        assert not tree.root_node.has_error, f"the probes cannot be placed in {card}"
        for node in nodes_under(tree.root_node):
            where = (
                f"{card}, line {node.start_point.row + 1}: {node.text.decode().splitlines()[:1]}"
            )
            if node.type == "function_definition":
                body = node.child_by_field_name("body")
                additions.append((body.start_byte + 1, f"ran({len(self.functions)});"))
                self.functions.append(where)
            elif node.type in ("expression_statement", "while_statement") and WAIT.search(
                node.text
            ):
                additions.append((node.start_byte, f"if (dropped != {len(self.waits)}) "))
                self.waits.append(where)
        assert any("ran(" in text for _, text in additions), f"{card} has a fence with no function"
        for at, text in sorted(additions, reverse=True):
            data = data[:at] + text.encode() + data[at:]
        return data.decode()

    def reports(self, ranks, nodes=1, scenes=(), dropped=-1, schedules=SCHEDULES):
        arguments = (str(dropped), *scenes)
        trials = [Trial(ranks, ranks // nodes, each, arguments=arguments) for each in schedules]
        return run_all(self.program, trials, Limits())


@pytest.fixture(scope="module")
def probed(build_cache, tmp_path_factory):
    with closing(Toolkit(build_cache / "cuco")) as toolkit:
        yield {each: Probed(toolkit, tmp_path_factory.mktemp("cards"), each) for each in VERSIONS}


def test_every_fence_is_an_example_that_some_version_runs():
    assert {card for each in VERSIONS for card in cards_of(each)} == set(bundled_cards())
    for card in bundled_cards():
        fences = FENCE.findall(card.text)
        assert card.text.count("```") == 2 * len(fences), card.name
        assert {language for language, _ in fences} <= {"cuda"}, card.name


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_every_function_runs_and_delivers_the_right_data(probed, version):
    examples = probed[version]
    for report in examples.reports(3, schedules=SCHEDULES if version == NEWEST else (0,)):
        assert report.findings == []
        assert "PASS" in report.output
        run = set(map(int, re.findall(r"<(\d+)>", report.output)))
        assert [name for n, name in enumerate(examples.functions) if n not in run] == []


@pytest.mark.parametrize(
    ("ranks", "nodes", "scenes"),
    [(1, 1, ()), (2, 1, ()), (4, 2, ("gin", "hybrid", "host")), (2, 2, ("gin", "hybrid"))],
)
def test_on_other_layouts(probed, ranks, nodes, scenes):
    for report in probed[NEWEST].reports(ranks, nodes, scenes, schedules=(0, 3, 6)):
        assert report.findings == []
        assert "hybrid: PASS" in report.output


def test_the_emulator_objects_when_any_wait_is_left_out(probed):
    examples = probed[NEWEST]

    def is_noticed(number, wait):
        card = wait.partition(",")[0]
        layout = (4, 2) if card == "hybrid" else (2, 1)
        with closing(examples.reports(*layout, SCENES.get(card, (card,)), number)) as reports:
            return any(found.kind in OBJECTIONS for each in reports for found in each.findings)

    assert len(examples.waits) > 30
    assert [wait for n, wait in enumerate(examples.waits) if not is_noticed(n, wait)] == []


@pytest.fixture(params=["newest", "oldest"])
def tools(request, monkeypatch):
    if request.param == "oldest":
        monkeypatch.setenv("NCCL_HOME", str(Path(sys.prefix, "oldest-nccl/nvidia/nccl")))
    tools = find_toolchain()
    assert (tools.nccl.version == OLDEST_NCCL) == (request.param == "oldest")
    return tools


@pytest.mark.nvcc
def test_the_examples_build_against_real_nccl(tools, tmp_path):
    write_examples(tmp_path, tools.nccl.version)
    mpi = DRIVER.with_name("corpus") / "threads"
    command = [
        *(tools.nvcc.path, "-std=c++20", "--expt-relaxed-constexpr", "-cudart=none"),
        "-gencode=arch=compute_90,code=sm_90",
        # Each call would inline every GIN backend, behind the same declarations.
        *(f"-DNCCL_GIN_{backend}_ENABLE=0" for backend in ("GDAKI", "GPI", "EFA_GDA")),
        *(f"-I{each}" for each in (tmp_path, mpi, NATIVE / "include", tools.nccl.header.parent)),
        *(DRIVER / "driver.cu", *tools.nccl.link_flags(), *tools.cudart.link_flags()),
        *("-o", tmp_path / "driver"),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.nvcc
def test_the_prose_names_nothing_that_this_nccl_lacks(tools):
    headers = "".join(path.read_text() for path in tools.nccl.header.parent.rglob("*.h"))
    declared = set(re.findall(r"\w+", headers))
    for card in cards_of(tools.nccl.version):
        names = re.findall(r"\b(?:nccl[A-Z]|NCCL_)\w+|(?<=\bgin\.)\w+|(?<=\bneeds\.)\w+", card.text)
        assert set(names) <= declared, card.name
