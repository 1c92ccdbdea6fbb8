"""Which cards a prompt gets. test_knowledge_examples.py builds and runs their code."""

import os
from itertools import product

import pytest

from engine.model.knowledge import (
    MOST_CARD_BYTES,
    MOST_OWN_BYTES,
    Need,
    bundled_cards,
    choose_cards,
)
from engine.propose.coverage import gap
from engine.space.directive import NAMED_VALUES, Directive
from engine.space.legality import refusal
from engine.space.presets import PRESETS

GIN = Directive.of(backend="gin", placement="tile-pipelined", completion="signal")
LSA = Directive.of(backend="lsa")
PUBLISHED = ("deepep", "flux", "tokenweave")
# Those of docs/reference/emulator.md, and the referee's.
FINDINGS = (
    *("race", "in-flight", "deadlock", "divergence", "out-of-range", "misuse", "crash", "exit"),
    *("hang", "memory", "unsupported", "build", "frozen", "mismatch", "late-write"),
    *("input-changed", "clock"),
)


def names(*need, folder=None, **more):
    return [card.name for card in choose_cards(Need(*need, **more), folder).cards]


def text(*need, **more):
    return "\n\n".join(card.text for card in choose_cards(Need(*need, **more), None).cards)


@pytest.fixture(scope="module")
def legal():
    options = {name: list(values) for name, values in NAMED_VALUES.items()}
    options["ordering"] = ["acq-rel"]  # no card asks for one
    every = (
        Directive.of(**dict(zip(options, each, strict=True))) for each in product(*options.values())
    )
    return [each for each in dict.fromkeys(every) if not refusal(each, {})]


@pytest.fixture
def own(tmp_path):
    (folder := tmp_path / ".cuco/knowledge").mkdir(parents=True)
    return folder


def test_a_directive_gets_its_own_cards_and_no_others():
    gin, lsa = names("code", GIN), names("code", LSA)
    assert {"windows", "gin-puts", "gin-signals", "tile-pipelined", "streams"} <= set(gin)
    assert {"windows", "lsa-pointers", "lsa-barriers", "deferred"} <= set(lsa)
    assert not [name for name in gin if name.startswith(("lsa", "findings", "preset", "hardware"))]
    assert not [name for name in lsa if name.startswith(("gin", "streams"))]
    assert "+++" not in text("code", GIN)


def test_each_task_gets_only_what_it_needs():
    assert names("directive") == ["choosing", "choosing-copy-engine"]
    set_up = ["emulator-limits", "windows", "requirements", "device-communicator"]
    assert names("set-up", GIN) == names("set-up") == set_up


def test_code_with_no_directive_gets_both_cautious_ones():
    both = names("code", LSA) + names("code", Directive.of(backend="gin"))
    assert set(names("code")) == set(both)


@pytest.mark.parametrize(
    ("word", "lacking", "having"),
    [
        ("REQUIREMENTS_INITIALIZER", (2, 28, 9), (2, 29, 0)),
        ("copy-engine", (2, 28, 9), (2, 29, 2)),
        ("ginConnectionType", (2, 29, 3), (2, 29, 7)),
        ("ginForceEnable", (2, 29, 7), (2, 29, 3)),
        ("ncclGinFenceLevel::Put", (2, 30, 4), (2, 30, 5)),
        ("WeakSignalInc", (2, 30, 4), None),
    ],
)
def test_nothing_is_offered_that_the_version_lacks(word, lacking, having):
    needs = [("directive",), ("code", GIN), ("code", Directive.of(backend="gin"))]
    assert not any(word in text(*need, nccl=lacking) for need in needs)
    assert any(word in text(*need, nccl=having) for need in needs)


@pytest.mark.parametrize(
    ("hardware", "link", "expected"),
    [
        ("NVIDIA H100 80GB HBM3", "hbm", "hopper shared-card hbm-link"),
        ("NVIDIA L4", "pcie", "shared-card pcie-link"),
        ("8 x NVIDIA H200", None, "hopper nvlink"),
        ("the nvlink profile, 2 nodes", None, "hopper nvlink roce"),
        ("the roce profile", None, "hopper roce"),
        ("the shared-gpu-pcie profile", None, "hopper shared-card pcie-link"),
        ("4 x NVIDIA A100", None, ""),
    ],
)
def test_hardware(hardware, link, expected):
    chosen = names("directive", hardware=hardware, link=link)
    assert [name[9:] for name in chosen if name.startswith("hardware-")] == expected.split()


@pytest.mark.parametrize("kind", FINDINGS)
def test_each_kind_of_finding_is_explained_by_one_card(kind):
    (card,) = set(choose_cards(Need("code", GIN, findings=(kind,)), None).cards) - set(
        choose_cards(Need("code", GIN), None).cards
    )
    assert kind in card.text


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_system_has_a_legal_directive_and_a_card(name):
    directive = PRESETS[name]
    assert refusal(directive, {}) is None
    assert gap(directive) is None
    assert "Our reading" in text("code", directive, preset=name)
    assert "Our reading" not in text("code", directive)


def test_the_cards_stay_within_their_size(legal):
    machine = {"hardware": "NVIDIA H100", "link": "pcie", "preset": "tokenweave"}
    assert max(len(text("code", each, **machine).encode()) for each in legal) <= 19_000
    largest = max(legal, key=lambda each: len(text("code", each)))
    assert len(text("code", largest, findings=FINDINGS, **machine).encode()) <= 22_000
    assert len(text("code", findings=FINDINGS, **machine).encode()) <= 22_000
    assert len(text("directive", **machine).encode()) <= 5_000


def test_an_example_never_comes_without_the_definitions_that_it_uses(legal):
    defined_by = {
        "Symmetric": "struct Symmetric",
        "Part ": "struct Part",
        "Side&": "struct Side",
        "requirements(": "ncclDevCommRequirements requirements(",
        "signal_of": "ncclGinSignal_t signal_of",
        "meet_peers": "void meet_peers",
        "meet_node": "void meet_node",
        "store_to_node": "void store_to_node",
        "await_sources": "void await_sources",
        "flag_at": "Flag flag_at",
    }
    for prompt in {text("code", each) for each in legal}:
        assert [use for use, it in defined_by.items() if use in prompt and it not in prompt] == []


def test_every_bundled_card_is_needed_by_someone(legal):
    chosen = {name for each in legal for name in names("code", each)}
    everything = {"hardware": "2 x NVIDIA H100 nodes shared-gpu-hbm", "link": "pcie"}
    for preset, nccl in zip(PUBLISHED, [(2, 28, 9), (2, 29, 2), None], strict=True):
        chosen |= set(names("code", GIN, nccl, findings=FINDINGS, preset=preset, **everything))
    assert chosen | set(names("directive")) == {card.name for card in bundled_cards()}


def test_a_users_cards_are_read_afresh(own):
    assert names("directive", folder=own / "missing") == names("directive")
    for words in ("Our switch drops large puts.", "It has been mended."):
        (own / "site.md").write_text(words)
        for task in ("directive", "set-up", "code"):
            shelf = choose_cards(Need(task), own)
            assert (shelf.cards[-1].name, shelf.cards[-1].text) == ("site", words)
            assert shelf.warnings == ()
    (own / "site.md").unlink()
    assert "site" not in names("code", folder=own)


def test_a_users_front_matter_is_obeyed_with_a_bom_and_crlf(own):
    card = '+++\norder = 1\nbackend = ["gin"]\ncontexts = 1\nsince = "2.30"\n+++\nA\n+++\nB\n'
    (own / "site.md").write_bytes(card.replace("\n", "\r\n").encode("utf-8-sig"))
    assert choose_cards(Need("code", GIN), own).cards[0].text == "A\n+++\nB"
    assert "site" not in names("code", LSA, folder=own)
    assert "site" not in names("code", GIN, (2, 29, 7), folder=own)


def test_a_users_card_replaces_ours_and_an_empty_one_removes_it(own):
    (own / "windows.md").write_text("Mine.")
    (own / "mistakes.md").write_text("\n")
    (own / "streams.md").write_text("+++\nbackend = 'lsa'\n+++\nFor LSA alone.")
    cards = choose_cards(Need("code", GIN), own).cards
    assert [card.text for card in cards if card.name == "windows"] == ["Mine."]
    assert {"mistakes", "streams"}.isdisjoint(card.name for card in cards)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"+++\nbackend = \n+++\nx", "not valid TOML"),
        (b"+++\nbackend = 'gin'\nx", "never ends"),
        (b"+++\nbakend = 'gin'\n+++\nx", "Did you mean 'backend'"),
        (b"+++\neither = [{ lnk = 'hbm' }]\n+++\nx", "Did you mean 'link'"),
        (b"+++\nbackend = 'gim'\n+++\nx", "'gin'"),
        (b"+++\nsince = 2.30\n+++\nx", "in quotes"),
        (b"+++\na = " + b"[" * 5000 + b"\n+++\nx", "windows.md"),
        (b"+++\norder = " + b"9" * 5000 + b"\n+++\nx", "windows.md"),
        (b"caf\xe9", "not UTF-8"),
        ("text".encode("utf-16-le"), "not UTF-8"),
        (b"x" * (MOST_CARD_BYTES + 1), "is over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_card_is_skipped_with_a_warning(own, data, words):
    (own / "windows.md").write_bytes(data)
    shelf = choose_cards(Need("code", GIN), own)
    assert shelf.cards == choose_cards(Need("code", GIN), None).cards
    (warning,) = shelf.warnings
    assert "windows.md" in warning
    assert words in warning


def test_only_files_within_the_folder_are_read(own, tmp_path):
    (tmp_path / "private.md").write_text("not for a provider")
    (own / "outside.md").symlink_to(tmp_path / "private.md")
    (own / "dangling.md").symlink_to("nothing")
    (own / "loop.md").symlink_to("loop.md")
    (own / "folder.md").mkdir()
    os.mkfifo(own / "pipe.md")
    (own / ".#lock.md").symlink_to("an editor's")
    (own / "notes.txt").write_text("Linked from within.")
    (own / "inside.md").symlink_to("notes.txt")
    shelf = choose_cards(Need("directive"), own)
    assert [card.name for card in shelf.cards] == [*names("directive"), "inside"]
    assert len(shelf.warnings) == 5


@pytest.mark.parametrize("make", ["link", "file"])
def test_a_folder_that_is_a_link_or_a_file_is_skipped(own, tmp_path, make):
    (tmp_path / "private.md").write_text("not for a provider")
    own.rmdir()
    own.symlink_to(tmp_path) if make == "link" else own.write_text("x")
    shelf = choose_cards(Need("directive"), own)
    assert [card.name for card in shelf.cards] == names("directive")
    assert len(shelf.warnings) == 1


def test_a_name_that_is_not_utf8_can_still_be_stored(own):
    (own / os.fsdecode(b"caf\xe9.md")).write_text("Good.")
    (own / os.fsdecode(b"th\xe9.md")).write_text("+++\n")
    shelf = choose_cards(Need("directive"), own)
    assert shelf.cards[-1].name == "caf?"
    assert "th?.md" in shelf.warnings[0]


def test_many_large_cards_cannot_flood_a_prompt(own):
    (own / "a.md").write_text("+++\ntask = 'code'\n+++\n" + "x" * (MOST_OWN_BYTES // 3))
    for name in "bcde":
        (own / f"{name}.md").write_text("x" * (MOST_OWN_BYTES // 3))
    shelf = choose_cards(Need("directive"), own)
    assert [card.name for card in shelf.cards] == [*names("directive"), "b", "c", "d"]
    (warning,) = shelf.warnings
    assert "e.md" in warning
