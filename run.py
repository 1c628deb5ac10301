"""Run a command in the project's locked environment, which is created on first use.

python3 run.py doit
python3 run.py pytest

The environment has the Python version in .python-version, which uv downloads if it is missing.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
UV_ENVIRONMENT = ROOT / "build" / "uv"


def find_uv() -> str:
    """Return the user's own uv, or install one under build/."""
    scripts = UV_ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
    if executable := shutil.which("uv") or shutil.which("uv", path=scripts):
        return executable
    venv.create(UV_ENVIRONMENT, clear=True, with_pip=True)
    subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", "uv"], check=True)
    return str(scripts / "uv")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    command = [find_uv(), "run", "--frozen", "--project", str(ROOT)]
    if sys.dont_write_bytecode:  # otherwise every kernel and worker would compile its libraries
        command.append("--compile-bytecode")
    try:
        sys.exit(subprocess.call([*command, *sys.argv[1:]]))
    except KeyboardInterrupt:
        sys.exit(130)
