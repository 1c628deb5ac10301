"""The `rocpaper` command. Its flags are derived from the fields of `rocpaper.options`."""

import argparse
import atexit
import gc
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import Field, asdict, fields
from functools import partial
from pathlib import Path
from typing import Any, get_origin

from rocpaper import __version__
from rocpaper._formatting import strip_control_characters
from rocpaper.errors import InputError, Param
from rocpaper.options import COMMAND_OPTIONS, OUTPUT, POSITIONAL_OPTIONS, MarkerOptions, PlanOptions

EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130
DESCRIPTIONS = {
    "evaluate": "AUCs, confidence intervals, comparisons and cut-offs for the markers in a file",
    "signals": "rank the early-warning indicators in a panel against crises",
    "plan": "the sample size or power of a diagnostic study",
    "study": "rebuild the compendium's figures and report, as doit does",
}
EXAMPLES = {
    "evaluate": "rocpaper evaluate example:wisconsin --label diagnosis --positive malignant "
    "--score mean_radius --score mean_texture",
    "signals": "rocpaper signals example:us_macro --period quarter --change bill_rate --growth cpi "
    "--crises example:us_recessions --covered 1959Q1 2009Q3 --window 1 4",
    "plan": "rocpaper plan --auc 0.85 --other-auc 0.75 --correlation 0.5",
    "study": "rocpaper study --out study -p replicates 20",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # Collecting garbage during the imports and at exit would take a fifth of a report's time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    arguments = vars(build_parser().parse_args(argv))
    command = arguments.pop("command")
    try:
        if command == "study":  # the build is not part of the library, and runs as a subprocess
            overrides = ["=".join(pair) for pair in arguments.get("overrides", ())]
            program = [sys.executable, "-Pm", "rocpaper_notebooks", arguments["out"], *overrides]
            return EXIT_INVALID_INPUT if subprocess.call(program) else 0
        if command == "plan":
            _run_plan(arguments)
        else:
            _run_analysis(command, arguments, shlex.join(["rocpaper", *argv]))
        return 0
    except InputError as error:
        message = error.format_message(partial(_format_parameter, command))
    except (ValueError, OSError) as error:
        message = str(error)
    except MemoryError:
        message = "There is not enough memory. Select fewer rows or columns."
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    print(f"rocpaper: {strip_control_characters(message)}", file=sys.stderr)
    return EXIT_INVALID_INPUT


def _run_plan(arguments: dict[str, Any]) -> None:
    from rocpaper.inference.planning import plan_auc, plan_sensitivity

    as_json = arguments.pop("json", False)
    options = asdict(PlanOptions.from_mapping(arguments))
    options = {name: value for name, value in options.items() if value is not None}
    plan = plan_auc(**options) if "auc" in options else plan_sensitivity(**options)
    _print_output(_format_json(asdict(plan)) if as_json else f"{plan}\n")


def _run_analysis(command: str, arguments: dict[str, Any], call: str) -> None:
    from rocpaper.report.output_directory import REPORT_PAGE, OutputDirectory

    as_json = arguments.pop("json", False)
    directory = Path(arguments.pop("out")).expanduser() if "out" in arguments else None
    analyse: Any
    if command == "evaluate":
        from rocpaper.diagnostic.result import analyse_study as analyse

        options: Any = MarkerOptions.from_mapping(arguments)
    else:
        from rocpaper.early_warning.analysis import analyse_indicators as analyse
        from rocpaper.early_warning.config import resolve_options

        options = resolve_options(arguments)
    if directory:  # fail before a long computation
        OutputDirectory(directory, options.files).check([REPORT_PAGE, f"{command}.ipynb"])
    view = analyse(options, call).get_view()
    if not as_json:
        _print_output(view.to_text() + "\n")
    if directory:
        print(strip_control_characters(f"The report is {view.save(directory)}"), file=sys.stderr)
    if as_json:
        _print_output(_format_json(view.to_record()))


def _format_json(record: dict[str, Any]) -> str:
    """NaN and infinities, which JSON lacks, become null."""
    return json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None), indent=1)


def _print_output(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # the report is still written if the output is piped into head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _format_parameter(command: str, parameter: Param) -> str:
    name = "level" if parameter.name == "confidence_level" else parameter.name
    if name not in [*COMMAND_OPTIONS[command].get_types(), "out"]:
        return str(parameter)
    values = parameter.value if isinstance(parameter.value, tuple) else (parameter.value,)
    text = shlex.join(str(value) for value in values if value is not None)
    # A separate value that starts with a hyphen would be parsed as a flag.
    return _format_flag(name) + (text and ("=" if text.startswith("-") else " ") + text)


def _format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class StoreOnce(argparse.Action):
    """Reject a repeated flag, whose first value argparse would discard."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = "") -> None:
        if hasattr(namespace, self.dest):
            parser.error(f"{flag} takes one value, and is given twice")
        setattr(namespace, self.dest, value)


def build_parser() -> argparse.ArgumentParser:
    settings = _build_settings("ROC analysis for small samples", *EXAMPLES.values())
    parser = argparse.ArgumentParser("rocpaper", **settings)
    parser.add_argument("--version", action="version", version=f"rocpaper {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, text in DESCRIPTIONS.items():
        command = subparsers.add_parser(name, help=text, **_build_settings(text, EXAMPLES[name]))
        if name in COMMAND_OPTIONS:
            _add_options(command, fields(COMMAND_OPTIONS[name]))
    add = subparsers.choices["study"].add_argument
    add("--out", action=StoreOnce, required=True, metavar="DIR", help="the output directory")
    pair: dict[str, Any] = {"nargs": 2, "action": "append", "metavar": ("NAME", "VALUE")}
    add("-p", dest="overrides", help="override a parameter of the notebooks", **pair)
    return parser


def _build_settings(description: str, *examples: str) -> dict[str, Any]:
    return {
        "description": f"{description[0].upper()}{description[1:]}.",
        "epilog": "\n  ".join(["Examples, on data that come with rocpaper:", *examples]),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
        "argument_default": argparse.SUPPRESS,  # an omitted option keeps the default of its field
    }


def _add_options(command: argparse.ArgumentParser, options: tuple[Field, ...]) -> None:
    titles = dict.fromkeys(option.metadata["group"] for option in reversed(options))
    groups = {title: command.add_argument_group(title) if title else command for title in titles}
    for option in options:
        text = option.metadata["help"].replace("%", "%%")
        metavar = option.metadata["metavar"]
        is_list = get_origin(option.type) is list
        add = groups[option.metadata["group"]].add_argument
        if option.name in POSITIONAL_OPTIONS:
            add(option.name, nargs="+" if is_list else None, metavar=metavar, help=text)
        elif option.type is bool:
            add(_format_flag(option.name), action="store_true", help=text)
        elif metavar:
            if option.default not in (None, ()):
                text += f" (default: {option.default:{'.3g' if option.type is float else ''}})"
            action: Any = "append" if is_list else StoreOnce
            count = len(metavar) if isinstance(metavar, tuple) else None
            text += " (repeatable)" if is_list else ""
            add(_format_flag(option.name), action=action, nargs=count, metavar=metavar, help=text)
    add = groups.get(OUTPUT, command).add_argument
    add("--json", action="store_true", help="print JSON instead of tables")
    if OUTPUT in groups:
        add("--out", action=StoreOnce, metavar="DIR", help="also write a report to this directory")
