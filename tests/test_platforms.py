import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def on_windows(tmp_path):
    """Runs Python with `sys.platform` as Windows has it."""
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.platform = 'win32'\n")
    paths = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[1] / "src")])
    environment = os.environ | {"PYTHONPATH": paths}
    return lambda *words: subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)


def test_on_windows_the_import_fails_and_names_wsl(on_windows):
    last_line = on_windows("-c", "import hardpan").stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: ") and "WSL" in last_line


def test_on_windows_both_commands_name_wsl_without_a_traceback(on_windows, tmp_path):
    (tmp_path / "hardpan.exe").write_text("from hardpan.cli.main import main\n")
    for done in (on_windows("-m", "app", "--help"), on_windows(tmp_path / "hardpan.exe")):
        (line,) = done.stderr.splitlines()
        assert done.returncode == 1 and line.startswith("error: ") and "WSL" in line
