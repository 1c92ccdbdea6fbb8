"""docs/your-workload.md: its commands print what it shows, and its snippets are the examples'."""

import re
import shlex
import shutil

import pytest

from tests.conftest import ROOT

EXAMPLES = ROOT / "docs/examples"
GUIDE = (ROOT / "docs/your-workload.md").read_text()
SECTIONS = {
    f"{number}-{title.lower()}": text
    for number, title, text in re.findall(r"^## (\d)\. (\w+)\n(.*?)(?=^## )", GUIDE, re.S | re.M)
}
each_form = pytest.mark.parametrize("form", sorted(path.name for path in EXAMPLES.iterdir()))


def fenced(form, language):
    return re.findall(rf"^```{language}\n(.*?)^```", SECTIONS[form], re.S | re.M)


@pytest.fixture
def examples(repo):
    shutil.copytree(EXAMPLES, repo, dirs_exist_ok=True)


@each_form
def test_its_snippets_are_in_the_example(form):
    assert fenced(form, "cuda")
    for language, file in (("cuda", "smooth.cu"), ("toml", "workload.toml")):
        for snippet in fenced(form, language):
            assert snippet in (EXAMPLES / form / file).read_text()


@each_form
def test_its_commands_print_what_it_shows(cuco, examples, emulator, form):
    commands = re.findall(r"^\$ cuco (.*)\n([^$]*)", "".join(fenced(form, "console")), re.M)
    assert commands
    for command, shown in commands:
        target = () if command.startswith("init") else ("--target", "emulator")
        printed = cuco(*shlex.split(command), *target).stdout
        assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), printed, re.S), printed


@pytest.mark.nvcc
@each_form
def test_nvcc_builds_the_example(cuco, repo, examples, shared_builds, form):
    if not (repo / form / "workload.toml").exists():
        cuco("init", f"{form}/smooth.cu")
    assert "built, not run" in cuco("check", form, "--build-only", "--arch", "SM_90").stdout
