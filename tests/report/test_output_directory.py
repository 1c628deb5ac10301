from pathlib import Path

import pytest

from rocpaper.report import output_directory
from rocpaper.report.output_directory import OutputDirectory


def read_files(path):
    return {file.name: file.read_bytes() for file in path.rglob("[!.]*") if file.is_file()}


def test_write_replaces_only_previous_report(tmp_path):
    (tmp_path / "notes").write_bytes(b"mine")
    OutputDirectory(tmp_path, []).write({"a": b"1", "figures/b": b"1"})
    OutputDirectory(tmp_path, []).write({"a": b"2"})
    assert read_files(tmp_path) == {"notes": b"mine", "a": b"2"}


@pytest.mark.parametrize("name", ["edited", "foreign", "link"])
def test_write_never_replaces_user_file(tmp_path, name):
    OutputDirectory(tmp_path, []).write({"a": b"1", "edited": b"1"})
    for user_file in ("edited", "foreign"):
        (tmp_path / user_file).write_bytes(b"mine")
    (tmp_path / "link").symlink_to(tmp_path / "foreign")
    expected = read_files(tmp_path)
    with pytest.raises(ValueError, match="not written by rocpaper"):
        OutputDirectory(tmp_path, []).write({"a": b"2", name: b"2"})
    assert read_files(tmp_path) == expected


def test_write_never_replaces_input_listed_in_manifest(tmp_path):
    OutputDirectory(tmp_path, []).write({"a": b"1"})
    with pytest.raises(ValueError, match="is the input"):
        OutputDirectory(tmp_path, [tmp_path / "a"]).write({"a": b"2"})


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("write_count", range(4))
def test_failed_write_keeps_previous_report(tmp_path, monkeypatch, error, write_count):
    OutputDirectory(tmp_path, []).write({"a": b"1", "b": b"1"})
    write_atomically = output_directory.write_atomically
    remaining_writes = iter(range(write_count))

    def write_until_failure(path, content):
        if next(remaining_writes, None) is None:
            raise error
        write_atomically(path, content)

    monkeypatch.setattr(output_directory, "write_atomically", write_until_failure)
    with pytest.raises(type(error)):
        OutputDirectory(tmp_path, []).write({"a": b"2", "b": b"2"})
    assert read_files(tmp_path) == {"a": b"1", "b": b"1"}


@pytest.mark.parametrize("locked_name", ["a", "b", "obsolete"])
def test_locked_file_keeps_previous_report(tmp_path, monkeypatch, locked_name):
    previous_files = {"a": b"1", "b": b"1", "obsolete": b"1"}
    replace = Path.replace
    OutputDirectory(tmp_path, []).write(previous_files)

    def replace_unless_locked(source, target):
        """Simulate Windows, which cannot move a file that is open in Excel."""
        if tmp_path / locked_name in (source, target):
            raise PermissionError(f"{locked_name} is in use")
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="is in use"):
        patch.setattr(Path, "replace", replace_unless_locked)
        OutputDirectory(tmp_path, []).write({"a": b"2", "b": b"2", "new": b"2"})
    assert read_files(tmp_path) == previous_files
    OutputDirectory(tmp_path, []).write({"a": b"3"})
    assert read_files(tmp_path) == {"a": b"3"}


@pytest.mark.parametrize("name", [".rocpaper.json", ".rocpaper-build.json"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "null",
        "7",
        '{"a": 1}',
        '{"a": null}',
        '{"a": "x"}',
        '{"\\u0000": []}',
        "[" * 10**6,
    ],
    ids=lambda text: text[:12],
)
def test_malformed_manifest_is_reported(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match="is damaged"):
        OutputDirectory(tmp_path).check(["a"])
