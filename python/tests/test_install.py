"""Installs the package as the docs say, and runs its examples outside the checkout."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support import ROOT


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture
def python(tmp_path):
    """The interpreter of an empty virtual environment."""
    venv.create(tmp_path / "venv")
    return tmp_path / "venv" / "bin" / "python"


@pytest.fixture
def example(python, tmp_path, server, token):
    """The command and the options that run a copy of an example."""

    def prepare(name, *arguments, step_ms=0):
        environment = {"PATH": os.environ["PATH"], "CAIRN_URL": server.url, "CAIRN_TOKEN": token}
        command = [python, shutil.copy(ROOT / "examples" / name, tmp_path), *arguments]
        return {"args": command, "env": environment | {"STEP_MS": str(step_ms)}, "cwd": tmp_path, "text": True}

    return prepare


def test_the_git_url_installs_the_sdk_whose_example_survives_a_kill(python, example):
    pip("--python", python, "install", f"cairn-checkpoints @ git+file://localhost{ROOT}#subdirectory=python")
    with subprocess.Popen(**example("loop.py", step_ms=1000), stdout=subprocess.PIPE) as killed:
        assert "saved step 1\n" in killed.stdout
        killed.kill()
    output = subprocess.check_output(**example("loop.py"))
    assert output.startswith("resuming after step")
    assert output.endswith("result: 9 28 14 7 22 11 34 17 52 26 13 40 20 10 5 16 8 4 2 1\n")
    assert list(python.parents[1].glob("lib/*/site-packages/cairn_checkpoints/py.typed"))


def test_the_wheel_installs_the_saver_whose_example_is_answered_later(python, example, tmp_path):
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT / "python")
    (wheel,) = tmp_path.glob("*.whl")
    # uv takes LangGraph from its cache, where pip would take half a minute.
    install = [Path(sys.executable).with_name("uv"), "pip", "install", "--quiet", "--python", python]
    pinned = ["--constraint", ROOT / "python" / "requirements-dev.txt"]
    subprocess.run([*install, *pinned, f"{wheel}[langgraph]", "langgraph"], check=True)
    assert subprocess.check_output(**example("graph.py")) == "I will refund order 7. May I?\nwaiting: refund-example\n"
    assert subprocess.check_output(**example("graph.py", "yes")) == "Refunded.\n"
