"""An `InputError` keeps its parameters as data, and the command line writes them as flags."""

import pytest

import rocpaper as rp
from rocpaper.errors import InputError, Param


@pytest.fixture
def sentinel_file(tmp_path):
    path = tmp_path / "study.csv"
    path.write_text("y,x\n0,3\n1,40\n0,-999\n1,12\n")
    return path


def test_input_error_keeps_parameter_and_value(sentinel_file):
    with pytest.raises(InputError, match="missing='-999'") as error:
        rp.read_table(sentinel_file, numbers="x")
    assert Param("missing", "-999") in error.value.parts


def test_nested_input_error_keeps_parameter():
    cause = InputError(t"Set {Param('decimal', ',')}")
    error = InputError(t"row {2}: {cause}.")
    assert Param("decimal", ",") in error.parts and str(error) == "row 2: Set decimal=','."


def test_input_error_treats_interpolated_name_as_text():
    column = "at_least"
    assert InputError(t"There is no column {column}.").parts == ("There is no column ", column, ".")


@pytest.mark.parametrize(
    ("argv", "message"),
    [([], "--missing=-999"), (["--missing=-999", "--level=95"], "--level must be a number")],
)
def test_command_line_writes_parameter_as_flag(rocpaper, sentinel_file, argv, message):
    status, _, errors = rocpaper("evaluate", sentinel_file, "--label=y", "--score=x", *argv)
    assert status == 2 and message in errors


@pytest.mark.parametrize("text", ["at_least", "`at_least`", "`at_least=1`", 'skip_row="8"'])
def test_command_line_keeps_user_text_resembling_parameter(rocpaper, sentinel_file, text):
    argv = "--label=y", "--score=x", "--missing=-999", f"--lower={text}"
    status, _, errors = rocpaper("evaluate", sentinel_file, *argv)
    assert status == 2 and f"--lower names {text!r}," in errors
