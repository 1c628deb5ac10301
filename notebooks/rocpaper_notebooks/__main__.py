"""`rocpaper study`: run dodo.py in a directory. The arguments are that directory and NAME=VALUE."""

import sys
from pathlib import Path

from doit.doit_cmd import DoitMain

from rocpaper._files import BUNDLE
from rocpaper._formatting import strip_control_characters
from rocpaper.errors import InputError
from rocpaper_notebooks.pipeline.tasks import CHAPTER_PATHS, Build

MARKER_FILE = ".rocpaper-study"


def prepare_directory(root: Path, overrides: list[str]) -> None:
    for directory in (root / "figures", root / "build"):
        if (directory.is_file() or any(directory.glob("*"))) and not (root / MARKER_FILE).exists():
            raise InputError(f"{directory} is not from an earlier study. Choose another --out.")
    # A misspelt name or an edited output is rejected before anything is computed.
    Build.from_arguments(overrides).check_outputs(CHAPTER_PATHS)
    root.mkdir(parents=True, exist_ok=True)
    (root / MARKER_FILE).touch()


if __name__ == "__main__":
    root = Path(sys.argv.pop(1)).resolve()
    sys.argv.append(f"out={root}")
    try:
        prepare_directory(root, sys.argv[1:])
    except (ValueError, OSError) as error:
        sys.exit(f"rocpaper: {strip_control_characters(str(error))}")
    sys.exit(DoitMain().run(["-f", str(BUNDLE / "dodo.py"), "--dir", ".", *sys.argv[1:]]))
