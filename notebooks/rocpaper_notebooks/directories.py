"""The directories that notebooks and the build write to, in which users may keep their files."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock

from rocpaper._files import NOTEBOOKS, PACKAGE, hash_file, write_atomically
from rocpaper.report.output_directory import BUILD_MANIFEST, LOCK, OutputDirectory
from rocpaper_notebooks.records import RESULTS_FILE, TITLE, list_exhibit_files, read_notebook

EXHIBIT_SUFFIXES = {"figure": (".png", ".pdf"), "table": (".csv", ".tex", ".xlsx", ".docx")}
PAGE_SIGNATURES = {"report.html": TITLE, "figures/README.md": "`doit` writes this"}


class BuildDirectory(OutputDirectory):
    """An output directory to which several writers add files, possibly at the same time."""

    manifest_name = BUILD_MANIFEST
    option_name = "output_dir"
    is_incremental = True

    @classmethod
    def open(cls, path: Path) -> BuildDirectory:
        """Give a directory of an earlier release a manifest.

        That release recorded no digests, so an edit cannot be detected and the files are copied.
        """
        directory = cls(path)
        if (path / BUILD_MANIFEST).exists() or not any(_find_earlier_output(path)):
            return directory
        with FileLock(path / LOCK):
            if not (path / BUILD_MANIFEST).exists():
                directory._adopt_earlier_output()
        return directory

    def remove(self, names: Iterable[str]) -> None:
        """Delete those of the files that rocpaper wrote and that have not been edited."""
        manifest = self._read_manifests()
        for name in names:
            if self._is_replaceable(name, manifest):
                (self.path / name).unlink()

    def _adopt_earlier_output(self) -> None:
        files = filter(Path.is_file, _find_earlier_output(self.path))
        names = {file.relative_to(self.path).as_posix() for file in files}
        if not (names := names - self._read_manifests().keys()):
            return
        backup = Path(mkdtemp(prefix="rocpaper-backup-", dir=self.path))
        for name in names:
            (backup / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / name, backup / name)
        manifest = {name: [hash_file(backup / name)] for name in sorted(names)}
        write_atomically(self.path / BUILD_MANIFEST, json.dumps(manifest, indent=1))
        print(f"The output of an earlier release was copied to {backup}.", file=sys.stderr)


def find_chapter(chapter: int | str) -> Path:
    return next(NOTEBOOKS.glob(f"{chapter:0>2}_*.ipynb"))


def list_chapter_files(chapter: int | str) -> list[str]:
    """Return the files that a chapter writes with its default parameters."""
    names = [f"figures/{name}" for name in list_exhibit_files(read_notebook(find_chapter(chapter)))]
    return [*names, RESULTS_FILE] if chapter == 1 else names


def list_report_files() -> list[str]:
    """Return every file that evaluate.ipynb or signals.ipynb can write."""
    templates = (PACKAGE / "report" / "templates").glob("*.j2")
    source = "".join(path.read_text(encoding="utf-8") for path in templates)
    exhibits = re.findall(r'call (figure|table)\("(\w+)"', source)
    return [f"figures/{name}{end}" for kind, name in exhibits for end in EXHIBIT_SUFFIXES[kind]]


def _find_earlier_output(directory: Path) -> Iterator[Path]:
    """Recognise rocpaper's files by their contents. Some of the paths may not exist."""
    for pdf in directory.glob("figures/**/*.pdf"):
        # Matplotlib writes both of these fields unless it is told not to.
        is_ours = _contains(pdf, b"Matplotlib") and not _contains(pdf, b"/CreationDate")
        png = pdf.with_suffix(".png")
        if is_ours and _contains(png, b"\x89PNG") and not _contains(png, b"tEXtSoftware"):
            yield from (pdf, png)
    for tex in directory.glob("figures/**/*.tex"):
        if _contains(tex, b"\\toprule") and tex.with_suffix(".csv").is_file():
            yield from map(tex.with_suffix, EXHIBIT_SUFFIXES["table"])
    for name, signature in PAGE_SIGNATURES.items():
        if _contains(directory / name, signature.encode()):
            yield directory / name
    if (directory / "stamps").is_dir():
        yield from directory.glob("notebooks/[0-9][0-9]_*.ipynb")
    if (directory / RESULTS_FILE).is_file():
        from rocpaper.study import load_results

        with suppress(ValueError):
            if "changed" in load_results(directory / RESULTS_FILE).attrs:  # set by Chapter 1
                yield directory / RESULTS_FILE


def _contains(path: Path, signature: bytes) -> bool:
    return path.is_file() and signature in path.read_bytes()
