"""Paths of bundled files, atomic writes and digests."""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

from rocpaper.errors import InputError, check_choice

PACKAGE = Path(__file__).resolve().parent
# A wheel holds the notebooks and data inside the package, and a checkout beside it.
BUNDLE = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
NOTEBOOKS = BUNDLE / "notebooks"
DATA = BUNDLE / "data"
EXAMPLE_PREFIX = "example:"
FRAME_NAME = "the data frame"  # replaces the path where the input is a DataFrame


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def locate_file(file: str | Path) -> Path:
    """Return the path of an existing file, or of a bundled one such as "example:wisconsin"."""
    if str(file).startswith(EXAMPLE_PREFIX):
        examples = {path.stem: path for path in DATA.glob("*.csv")}
        name = str(file).removeprefix(EXAMPLE_PREFIX)
        check_choice("example", name, examples)
        return examples[name]
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {str(file)!r}.")
    return path


def resolve_path(file: str, directory: Path = Path()) -> str:
    if file.startswith((EXAMPLE_PREFIX, FRAME_NAME)):
        return file
    return str((directory / Path(file).expanduser()).resolve())


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}.partial")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def hash_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def hash_file(path: Path) -> str | None:
    """Return the file's SHA-256 digest, or None if it does not exist."""
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
