import subprocess
import sys
from pathlib import Path

from engine.resources import NATIVE
from tests.conftest import ROOT


def modules_after(code):
    script = f"import sys\n{code}\nprint(*{{name.split('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_engine_never_imports_the_interface():
    loaded = modules_after(
        "import engine, importlib, pkgutil\n"
        "for each in pkgutil.walk_packages(engine.__path__, 'engine.'):\n"
        "    importlib.import_module(each.name)"
    )
    assert "jinja2" in loaded
    assert not loaded & {"cuco_tui", "textual"}


def test_help_loads_nothing_heavy():
    loaded = modules_after("import cuco_tui.cli")
    assert not loaded & {"pydantic", "numpy", "rich", "git"}


def test_nothing_is_imported_from_the_working_directory(repo):
    (repo / "engine").mkdir()
    (repo / "engine/__init__.py").write_text("raise SystemExit('imported from the repository')")
    command = [Path(sys.executable).with_name("cuco"), "sessions"]
    assert "No sessions yet" in subprocess.check_output(command, text=True)


def test_row_arithmetic(tmp_path):
    source, program = ROOT / "tests/data/rows_test.cpp", tmp_path / "rows"
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{NATIVE / 'include'}"]
    subprocess.run(["g++", *flags, source, "-o", program], check=True)
    assert subprocess.check_output([program]) == b"ok\n"
