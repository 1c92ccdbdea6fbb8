"""Takes the manual's pictures from a real search, while it runs. Its flags go to `cuco run`.

python -m docs.screenshot FOLDER --profile shared-gpu-pcie
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cuco_tui.app import CucoApp
from engine.session.project import Project
from tests.support.pictures import leave_out_web_fonts
from tests.support.terminal import CUCO

SIZE, TRIED = (180, 46), 26


async def until(condition):
    async with asyncio.timeout(900):
        while not condition():
            await asyncio.sleep(0.2)


async def photograph(root, folder):
    app = CucoApp(Project(root))
    async with app.run_test(size=SIZE) as pilot:
        await until(lambda: app.view.now.done >= TRIED or not app.view.now.progress.state.is_live)
        await pilot.press("asterisk", "3", *"]]", "1")
        await pilot.pause(0.5)
        (folder / "main.svg").write_text(app.export_screenshot(title="cuco"))
        subprocess.run([CUCO, "stop"], cwd=root, check=True)

        await pilot.resize_terminal(120, 24)
        await pilot.press("t")
        shown = app.view.now.baseline.id, app.screen.selected.id
        await until(lambda: all(map(app.view.store.lanes, shown)))
        await pilot.pause(0.5)
        (folder / "timeline.svg").write_text(app.export_screenshot(title="cuco"))


def main(folder, *flags):
    leave_out_web_fonts()
    os.environ.update(TERM="xterm-256color", COLORTERM="truecolor")
    with tempfile.TemporaryDirectory() as root:
        subprocess.run(["git", "init", "--quiet", root], check=True)
        subprocess.run([CUCO, "run", "moe", "--seed=1", "--detach", *flags], cwd=root, check=True)
        try:
            asyncio.run(photograph(Path(root), Path(folder)))
        finally:
            subprocess.run([CUCO, "stop"], cwd=root, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
