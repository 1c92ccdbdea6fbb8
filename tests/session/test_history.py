"""Sessions against real git repositories."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from engine.history.gitrepo import GitRepo
from engine.history.history import History
from engine.session.project import Project
from tests.conftest import git

SEED = "workloads/moe/seed.cu"
pytestmark = pytest.mark.usefixtures("table")


@pytest.fixture
def run(cuco, listed):
    def search(*arguments, workload="moe", candidates=5):
        cuco("run", workload, "--session", "s", "--candidates", candidates, "--seed", 1, *arguments)
        git("fsck", "--strict", "--no-dangling")
        return listed()

    return search


def parents(commit):
    return git("log", "-1", "--format=%P", commit).split()


def test_history_is_lineage(repo, run, cuco):
    candidates = run(candidates=60)
    commits = {each["id"]: each["commit"] for each in candidates} | {None: git("rev-parse", "HEAD")}
    reachable = git("rev-list", "--no-merges", "HEAD..cuco/s/all").split()
    verified = [each for each in candidates if each["status"] == "verified"]
    assert 50 < len(verified) < 60
    assert sorted(reachable) == sorted(filter(None, (each["commit"] for each in candidates)))
    for each in verified:
        assert parents(each["commit"]) == [commits[each["parent"]]]
        assert (
            git("show", f"{each['commit']}:{SEED}")
            == cuco("show", each["id"], "--source").stdout.strip()
        )
    assert (
        git("rev-parse", "cuco/s/best") == max(verified, key=lambda each: each["score"])["commit"]
    )
    assert len(git("rev-list", "--first-parent", "HEAD..cuco/s/all").split()) == len(verified)


def test_trailers(repo, run):
    zero = run()[1]
    lines = git("log", "-1", "--format=%(trailers:only)", zero["commit"]).splitlines()
    trailers = dict(line.split(": ", 1) for line in lines)
    assert trailers["Cuco-Id"] == "2"
    assert trailers["Cuco-Directive"].startswith("backend=lsa,placement=deferred")
    assert trailers["Cuco-Time"].startswith("2.400 ms (95%")
    assert (trailers["Cuco-Timing"], trailers["Cuco-Hardware"]) == ("made up", "Paper GPU")


def test_a_dirty_tree_is_left_exactly_as_it_was(repo, run):
    (repo / "staged.txt").write_text("staged")
    git("add", "staged.txt")
    (repo / "notes.txt").write_text("edited")
    (repo / "untracked.txt").write_text("new")
    status = git("status", "--porcelain")
    untouched = {
        name: (repo / ".git" / name).read_bytes() for name in ("index", "HEAD", "refs/heads/main")
    }
    run()
    assert {name: (repo / ".git" / name).read_bytes() for name in untouched} == untouched
    assert git("status", "--porcelain") == status
    assert git("diff", "--name-only", "HEAD", "cuco/s/best").split() == [
        f"workloads/moe/{name}" for name in ("reference.py", "seed.cu", "workload.toml")
    ]


def test_a_workload_keeps_its_own_path_and_its_neighbours(repo, run, moe):
    shutil.copytree(moe.folder, repo / "src" / "a layer é")
    for name in ("src/a layer é.txt", "src/a layer é0", "src/a layer é/README"):
        (repo / name).write_text("beside it")
    (repo / "src/link").symlink_to("nowhere")
    git("add", "src", ":!*.cu")
    git("commit", "-qm", "All but the seed")
    run(workload="src/a layer é")
    changed = git("-c", "core.quotePath=false", "diff", "--name-status", "HEAD", "cuco/s/best")
    assert changed == "A\tsrc/a layer é/seed.cu"


def test_a_workloads_own_headers_are_committed(repo, run, moe):
    folder = shutil.copytree(moe.folder, repo / "layer")
    (folder / "seed.cu").write_text(f'#include "own.h"\n{moe.seed}')
    (folder / "own.h").write_text("// mine")
    run(workload="layer")
    assert git("show", "cuco/s/best:layer/own.h") == "// mine"


def test_a_workload_at_the_root(repo, run, moe):
    shutil.copytree(moe.folder, repo, dirs_exist_ok=True)
    run(workload=".")
    assert "seed.cu" in git("ls-tree", "--name-only", "cuco/s/best").split()


def test_a_detached_head(repo, run):
    git("checkout", "-q", "--detach")
    head = git("rev-parse", "HEAD")
    assert parents(run()[0]["commit"]) == [head]
    assert (repo / ".git/HEAD").read_text().strip() == head


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_an_unborn_head_and_no_identity(tmp_path, monkeypatch, run, object_format):
    monkeypatch.chdir(tmp_path)
    git("init", "-q", "-b", "main", f"--object-format={object_format}")
    assert parents(run()[0]["commit"]) == []
    assert git("log", "-1", "--format=%an <%ae>", "cuco/s/best") == "cuco <cuco@localhost>"
    assert git("branch", "--format=%(refname:short)").split() == ["cuco/s/all", "cuco/s/best"]


def test_a_configured_identity_is_used(repo, run):
    git("config", "user.name", "Kernel Team")
    git("config", "user.email", "team@example.invalid")
    run()
    assert git("log", "-1", "--format=%an %ce", "cuco/s/best") == "Kernel Team team@example.invalid"


def test_a_linked_worktree_from_a_subfolder(repo, tmp_path, monkeypatch, run, cuco):
    git("worktree", "add", "-q", "-b", "side", tmp_path / "side")
    (tmp_path / "side/deep").mkdir()
    monkeypatch.chdir(tmp_path / "side/deep")
    git("commit", "-q", "--allow-empty", "-m", "On the side")
    assert parents(run()[0]["commit"]) == [git("rev-parse", "side", cwd=repo)]
    monkeypatch.chdir(repo)
    assert "already exist" in cuco("run", "moe", "--session", "s", code=2).stderr


def test_objects_end_up_packed(repo, run):
    before = git("count-objects")
    run()
    assert git("count-objects") == before


def test_the_store_alone_gives_the_same_commits_again(repo, run):
    run(candidates=20)
    tips = git("rev-parse", "cuco/s/all", "cuco/s/best")
    git("branch", "-qD", "cuco/s/all", "cuco/s/best")
    git("gc", "-q", "--prune=now")
    git("commit", "-q", "--allow-empty", "-m", "HEAD moves on")
    with closing(Project.find().open("s")) as store:
        History(GitRepo(Path.cwd()), store).repair()
        History(GitRepo(Path.cwd()), store).settle()
    assert git("rev-parse", "cuco/s/all", "cuco/s/best") == tips
    git("fsck", "--strict")


def test_a_branch_that_is_checked_out_is_not_moved(repo, run):
    seed = run()[0]["commit"]
    git("checkout", "-q", "cuco/s/best")
    head = git("rev-parse", "HEAD")
    assert GitRepo(repo).move_branch("cuco/s/best", seed) == "it is checked out"
    assert git("rev-parse", "HEAD") == head


def test_a_branch_named_cuco_is_in_the_way(repo, cuco):
    git("branch", "cuco")
    assert "git branch -m cuco" in cuco("run", "moe", code=2).stderr


def test_an_interruption_before_the_commit_still_commits(repo, cuco, listed, monkeypatch):
    record, interruptions = History._record, [KeyboardInterrupt]

    def stop_once(self, number):
        if number == 2 and interruptions:
            raise interruptions.pop()
        record(self, number)

    monkeypatch.setattr(History, "_record", stop_once)
    cuco("run", "moe", code=1)
    assert git("rev-parse", "cuco/moe-1/best") == listed()[1]["commit"]


def test_a_stale_lock_costs_no_candidate(repo, cuco, listed):
    (repo / ".git/refs/heads/cuco/s").mkdir(parents=True)
    (repo / ".git/refs/heads/cuco/s/best.lock").touch()
    os.utime(repo / ".git/refs/heads/cuco/s/best.lock", (0, 0))
    cuco("run", "moe", "--session", "s", "--candidates", 2)
    assert git("rev-parse", "cuco/s/best") == listed()[1]["commit"]


def test_a_branch_that_cannot_move_costs_no_candidate(repo, cuco, listed):
    (repo / ".git/refs/heads/cuco/s/best.lock").mkdir(parents=True)
    os.utime(repo / ".git/refs/heads/cuco/s/best.lock", (0, 0))
    result = cuco("run", "moe", "--session", "s", "--candidates", 2)
    assert f"git branch -f cuco/s/best {listed()[1]['commit'][:12]}" in result.stderr


@pytest.mark.parametrize("attributes", ["* text=auto\n", "* -text\n"])
def test_line_ends_are_stored_as_git_would(repo, run, moe, attributes):
    (repo / ".gitattributes").write_text(attributes)
    for name, data in moe.files.items():
        (repo / name).write_bytes(data.replace(b"\n", b"\r\n"))
    git("add", ".")
    git("commit", "-qm", "Saved on Windows")
    assert git("diff", "HEAD", run(workload=".")[0]["commit"]) == ""


def test_a_workload_from_elsewhere_replaces_nothing(repo, tmp_path, run, moe):
    (repo / "workloads/layer").mkdir(parents=True)
    (repo / "workloads/layer/seed.cu").write_text("another")
    git("add", ".")
    git("commit", "-qm", "Another layer")
    run(workload=shutil.copytree(moe.folder, tmp_path / "layer"))
    changed = git("diff", "--name-only", "HEAD", "cuco/s/best").split()
    assert {str(Path(path).parent) for path in changed} == {"workloads/layer-2"}


def test_a_workload_in_a_submodule_is_refused(repo, cuco, moe):
    shutil.copytree(moe.folder, repo / "lib/layer")
    git("update-index", "--add", "--cacheinfo", f"160000,{git('rev-parse', 'HEAD')},lib")
    git("commit", "-qm", "A submodule")
    assert "in the submodule lib" in cuco("run", "lib/layer", code=2).stderr


def test_a_shared_repository_stays_writable(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    git("init", "-q", "--shared=group")
    run()
    assert all(path.stat().st_mode & 0o020 for path in Path(".git/objects").iterdir())
