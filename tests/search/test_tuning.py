"""Sessions on a workload whose kernels have a knob. In the table, 128 is its best value."""

import json
import re
import shutil
from collections import Counter

import pytest

from engine.propose.family import family_of
from engine.propose.knobs import find_knobs, retune
from engine.propose.lowering import lower
from engine.resources import bundled
from engine.space.directive import Directive
from engine.workload.load import load_workload
from tests.conftest import git
from tests.support.sessions import session_fixture, with_comment  # noqa: F401

MARKED = "\nconstexpr int kTable = 32;  // cuco: tune 16 32 64 128"
OWN = "by hand\nconstexpr int kOwn = 1;  // cuco: tune 1 2 3\n// table: 0.1"
PINS = "backend=host,placement=deferred"


@pytest.fixture
def marked(repo):
    """With no knob but that one, whatever the bundled seed has."""
    folder = shutil.copytree(bundled("workloads") / "moe", repo / "marked")
    plain = re.sub(r"// cuco: tune.*", "", (folder / "seed.cu").read_text())
    (folder / "seed.cu").write_text(with_comment(plain, "kernels", MARKED))
    return load_workload(str(folder))


def value(session, candidate, name="kTable"):
    return find_knobs(session.source(candidate["id"]))[name].value


def run(session, *options, candidates=40):
    session.start(*options, workload="./marked", candidates=candidates, manner="--headless")
    return session.listed()


def test_a_family_is_the_same_whatever_its_knobs(marked):
    source = lower(marked.seed, marked.spec.schedule, Directive.of(backend="lsa"))
    tuned = retune(source, {name: each.options[-1] for name, each in find_knobs(source).items()})
    assert tuned != source
    assert family_of(marked, tuned) == ""
    others = [family_of(marked, with_comment(each, "kernels", "new")) for each in (source, tuned)]
    assert others[0] == others[1] != ""
    assert family_of(marked, with_comment(tuned, "schedule", "mine")) is None


def test_each_value_is_tried_once_and_shown(session, marked):
    listed = run(session, "--pin", PINS)
    assert sorted(value(session, each) for each in listed[2:]) == [16, 32, 64, 128]
    assert (status := session.status())["reason"] == "nothing new is left to try"
    best = next(each for each in listed if each["knobs"] == {"kTable": 128})
    assert best == status["best"]
    assert re.search(r"knobs:?\s+kTable=128", session("show", best["id"]))
    message = git("log", "-1", "--format=%B", best["commit"])
    assert "Cuco-Knobs: kTable=128\n" in message
    assert "kTable 32 -> 128" in message
    assert listed[1]["knobs"] == {}
    assert "Cuco-Knobs" not in git("log", "-1", "--format=%B", listed[1]["commit"])


def test_it_learns_a_knob_beside_the_directives(session, marked):
    late = run(session)[-12:]
    assert Counter(value(session, each) for each in late).most_common(1)[0][0] == 128
    assert session.status()["best"]["knobs"]["kTable"] == 128


def test_knobs_are_searched_without_a_schedule(session, marked):
    manifest = marked.folder / "workload.toml"
    manifest.write_text(re.split(r"(?m)^\[+schedule", manifest.read_text())[0])
    tuned = [each for each in run(session) if each["origin"] == "rules"]
    assert sorted(each["knobs"]["kTable"] for each in tuned) == [16, 64, 128]
    for each in tuned:
        parent = session.source(each["parent"])
        assert session.source(each["id"]) == retune(parent, each["knobs"])
    assert session.status()["reason"] == "nothing new is left to try"
    session.check_git()


@pytest.mark.parametrize(("backend", "children"), [("host", 4 * 3 - 1), ("gin", 0)])
def test_a_persons_schedule_changes_only_in_its_knobs(session, marked, repo, backend, children):
    """A pin that its directive breaks leaves it without children."""
    run(session, "--pin", PINS, "--islands", 1, candidates=2)
    source = lower(marked.seed, marked.spec.schedule, Directive.of(backend=backend))
    (repo / "own.cu").write_text(own := with_comment(source, "schedule", OWN))
    session("seed", "--island", 0, "own.cu")
    session("resume", "--headless", "--candidates", 60)
    tuned = [c for c in session.candidates() if c.origin == "rules" and c.family is None]
    assert len({each.knobs for each in tuned}) == len(tuned) == children
    for each in tuned:
        assert (each.stage, each.directive.backend) == ("verified", backend)
        assert session.source(each.id) == retune(own, dict(each.knobs))


def test_a_persons_values_stand_in_for_that_proposal_alone(session, marked, repo):
    session.start("--pin", PINS, "--review", "directives", workload="./marked")
    session.awaiting(4)
    source = lower(marked.seed, marked.spec.schedule, Directive.of(backend="host"))
    (repo / "own.cu").write_text(retune(source, {"kTable": 64}))
    session("seed", "--island", 0, "own.cu")
    (withdrawn,) = session.ids("withdrawn")
    assert session.candidate(withdrawn).knobs == (("kTable", 64),)
    session("review", "none")
    found = {value(session, each): each["origin"] for each in session.finish()[2:]}
    assert found == {16: "rules", 32: "rules", 64: "person", 128: "rules"}


def test_another_directive_keeps_a_proposals_knobs(session, marked):
    session.start(
        "--pin", "backend=host,placement=deferred", "--review", "directives", workload="./marked"
    )
    number = next(n for n in session.awaiting(4) if session.candidate(n).knobs == (("kTable", 16),))
    session("pause")
    session("unpin", "placement")
    session("approve", number, "--directive", "chunks=3")
    (new,) = (each for each in session.listed() if each["origin"] == "person")
    assert (new["directive"]["chunks"], new["knobs"], value(session, new)) == (
        3,
        {"kTable": 16},
        16,
    )


def test_a_killed_search_goes_on_as_it_would_have(session, marked):
    def course(listed):
        return [json.dumps([each["parent"], each["directive"], each["knobs"]]) for each in listed]

    whole = run(session.another("whole"), candidates=20)
    session.hold(results=7, workload="./marked", candidates=20)
    session.kill()
    assert course(session.finish()) == course(whole)
    assert any(each["knobs"] for each in whole)
