import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from planets import QUESTION, says

ROOT = Path(__file__).parent.parent
PACKAGES = {"mapop": "sdk", "mapop_graphs": "graphs", "mapop_tools": "tools"}


def run(*command, **settings):
    return subprocess.run(
        [sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **settings
    ).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_decides_outside_the_checkout(source, serve, tmp_path):
    if source == "wheel":
        run("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
        [requirement] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("This is not a git checkout")
    site = tmp_path / "site"
    run("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, requirement)
    for package, folder in PACKAGES.items():
        data = [path for path in (ROOT / folder / package).rglob("*.*") if path.suffix not in (".py", ".pyc")]
        assert all((site / path.relative_to(ROOT / folder)).exists() for path in data)
    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert run("-c", "import mapop_tools; print(mapop_tools.__file__)", **outside).startswith(str(site))
    (tmp_path / "p.yaml").write_text(
        json.dumps({"agents": [{"model": "vllm:m", "base_url": serve(says("B")).url}]})
    )
    shown = run(
        site / "bin" / "mapop", "ask", QUESTION, "-oMars", "-oJupiter", "--panel", "p.yaml", **outside
    )
    assert shown.startswith("Jupiter")
