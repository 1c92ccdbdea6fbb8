"""`--shape`."""

import json
import random
import shutil

import pytest

from engine.agent.briefing import compose
from engine.errors import InputError
from engine.session.restore import workload_of
from engine.store.calls import Purpose
from engine.workload.load import load_workload
from tests.conftest import git, open_store

KV = load_workload("kv_transfer")


@pytest.mark.parametrize(
    ("texts", "sizes"),
    [
        ([], (16384, 16384, 1024)),
        (["paper"], (4096, 4096, 1024)),
        (["paper-small", "hidden=64, kv_width = 8"], (2048, 64, 8)),
        (["hidden=64,paper"], (4096, 4096, 1024)),
    ],
)
def test_parts_combine_in_order(texts, sizes):
    assert tuple(KV.with_shape(texts).spec.shape.values()) == sizes
    assert KV.spec.shape["hidden"] == 16384


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("papr", "no preset named 'papr'", "Did you mean 'paper'"),
        ("hidden", "no preset named 'hidden'", "NAME=VALUE"),
        ("hiden=8", "has no 'hiden'", "sequence, hidden, kv_width"),
        *((f"hidden={bad}", "cannot be", "whole number") for bad in ("", "1.5", "nan", 2**31)),
    ],
)
def test_mistakes_are_explained(text, cause, remedy):
    with pytest.raises(InputError, match=cause) as caught:
        KV.with_shape([text])
    assert remedy in caught.value.remedy


def test_check_shapes_take_only_what_they_do_not_set(tmp_path):
    manifest = shutil.copytree(KV.folder, tmp_path / "kv") / "workload.toml"
    manifest.write_text(manifest.read_text().replace("[shape]\n", "[shape]\nscale = 1.0\n"))
    spec = load_workload(str(manifest)).with_shape(["scale=0.5,hidden=4096"]).spec
    shapes = spec.draw_checks(random.Random(1)) + spec.draw_emulated_checks(random.Random(1))
    assert {(each["scale"], each["hidden"] < 4096) for each in shapes} == {(0.5, True)}


def test_a_preset_must_name_numbers_of_the_shape(tmp_path):
    manifest = shutil.copytree(KV.folder, tmp_path / "kv") / "workload.toml"
    manifest.write_text(manifest.read_text() + "[shapes.mine]\nwidth = 1\n")
    with pytest.raises(InputError, match=r"\[shapes\.mine\] sets 'width'"):
        load_workload(str(manifest))


def test_a_session_keeps_its_shape(repo, cuco, emulator, status, listed):
    flags = ("--target", "emulator", "--shape", "paper", "--shape", "sequence=600")
    given = "sequence=600,hidden=4096,kv_width=1024"
    assert given in cuco("run", "kv_transfer", *flags, "--candidates", 1).stderr
    cuco("resume", "--candidates", 2)
    assert status()["shape"] == {"sequence": 600, "hidden": 4096, "kv_width": 1024}
    with open_store() as store:
        assert workload_of(store).spec.shape == status()["shape"]
    assert given in cuco("status").stdout
    for candidate in listed():
        assert f"Cuco-Shape: {given}" in git("log", "-1", candidate["commit"])
    shaped, usual = (
        json.loads(cuco("check", "kv_transfer", *each, "--json").stdout)["ms"]
        for each in (flags, flags[:2])
    )
    assert listed()[0]["ms"] == shaped < usual


@pytest.mark.parametrize(
    ("command", "text", "words"),
    [
        ("check", "hidden=100", "must be multiples of 8"),  # a width, which is never emulated
        ("run", "sequence=0", "at least one row"),
    ],
)
def test_a_shape_that_the_seed_refuses_is_the_users_mistake(
    repo, cuco, emulator, command, text, words
):
    said = cuco(command, "kv_transfer", "--target", "emulator", "--shape", text, code=2).stderr
    assert f"kv_transfer refuses --shape {text}" in said
    assert words in said


def test_a_model_is_shown_the_shape_and_the_shared_gemm(repo, cuco, table):
    cuco("run", "kv_transfer", "--shape", "hidden=64", "--candidates", 2)
    with open_store() as store:
        store.calls.request(Purpose.SUMMARY, "a-model", None, 0)
        (system,) = compose(store, store.calls.all()[-1]).stable
    assert "The timed shape has hidden=64," in system
    assert "class Projection" in system
