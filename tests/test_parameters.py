import pytest

from rocpaper._parameters import convert_value
from rocpaper_notebooks.parameters import read_parameters


@pytest.mark.parametrize(
    ("text", "annotation", "expected"),
    [
        ("false", bool, False),
        ("No", bool, False),
        (True, bool, True),
        ("[1, 8]", tuple | None, ("1", "8")),
        ("1,8", tuple, ("1", "8")),
        ("1990.10, 2007-12", tuple, ("1990.10", "2007-12")),
        ("during", tuple | None, "during"),
        ("[(2, 1), [1, 2]]", list, [[2, 1], [1, 2]]),
        ("15,40+10", list, [15, "40+10"]),
        ("CRP, total (mg/L)", list[str], ["CRP, total (mg/L)"]),
        ("[007, no, IL-6 (pg)]", list[str], ["007", "no", "IL-6 (pg)"]),
        ("[]", list[str], []),
        (7, str, "7"),
        ("1e-2", float, 0.01),
    ],
)
def test_convert_value_follows_annotation(text, annotation, expected):
    assert convert_value("name", text, annotation) == expected


@pytest.mark.parametrize(("text", "annotation"), [("off", bool), ("2.5", int), ("[1", list)])
def test_convert_value_rejects_invalid_text(text, annotation):
    with pytest.raises(ValueError, match="name"):
        convert_value("name", text, annotation)


def test_injected_parameters_are_converted_and_validated():
    declaration = "percentile: bool = True"
    namespace = {
        "In": ["", declaration, '# Parameters\npercentile = "false"\n'],
        "percentile": "false",
    }
    read_parameters(namespace)
    assert namespace["percentile"] is False
    with pytest.raises(ValueError, match="Did you mean 'percentile'"):
        read_parameters({"In": ["", declaration, "# Parameters\npercentil = 1\n"], "percentil": 1})


def inject_parameter(name, value):
    cells = ["", f"{name}: list[str] = None", f"# Parameters\n{name} = {value!r}\n"]
    return read_parameters({"In": cells, name: value})[name]


@pytest.mark.parametrize(
    ("name", "value"), [("negative", None), ("score", 101.1), ("score", 7), ("score", ["a", 1.1])]
)
def test_ambiguous_coerced_text_is_rejected(name, value):
    with pytest.raises(ValueError, match="with -r"):
        inject_parameter(name, value)


@pytest.mark.parametrize(
    ("name", "value"), [("positive", 1), ("positive", True), ("score", "101.10"), ("post", 0)]
)
def test_unambiguous_text_is_accepted(name, value):
    assert inject_parameter(name, value) == [str(value)]
