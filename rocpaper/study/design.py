"""Parse a sweep's models, sizes and methods, from Python objects or command-line text."""

from collections.abc import Callable, Mapping
from numbers import Real
from pkgutil import resolve_name
from typing import Any

from scipy import stats

from rocpaper._parameters import to_list
from rocpaper.errors import InputError, check_choice, check_count
from rocpaper.estimators import PAPER_METHODS, Estimator, load_estimator
from rocpaper.study.catalogue import SCENARIOS, SETS
from rocpaper.study.scenarios import Scenario

MAX_SAMPLE_SIZE = 10**7


def parse_models(models: Any) -> list[Scenario]:
    """Each model is (mu, sigma), a scenario, a description, or a name from the catalogue."""
    items = to_list("models", models)
    if all(isinstance(item, Real) for item in items):
        items = [items]
    groups = [SETS.get(item, [item]) if isinstance(item, str) else [item] for item in items]
    scenarios = [_to_scenario(item) for group in groups for item in group]
    if len({scenario.name for scenario in scenarios}) < len(scenarios):
        raise InputError("Two models have the same name. List each once.")
    return scenarios


def parse_sizes(sample_sizes: Any) -> list[tuple[int, int]]:
    """Each size is n for both classes, or a pair of negatives and positives, such as "100+10"."""
    sizes = []
    for item in to_list("sample_sizes", sample_sizes):
        if isinstance(item, str):
            item = [int(part) if part.strip().isdigit() else item for part in item.split("+")]
        pair = list(item) if hasattr(item, "__iter__") else [item]
        if len(pair) not in (1, 2):
            raise InputError(f"A sample size must be n or [negatives, positives]; got {item!r}.")
        for count in pair:
            check_count("A sample size", count, minimum=1, maximum=MAX_SAMPLE_SIZE)
        sizes.append((int(pair[0]), int(pair[-1])))
    return list(dict.fromkeys(sizes))


def parse_methods(
    methods: Any, load: Callable[[str], Any] = load_estimator
) -> dict[str, Estimator]:
    """Each method is a name, a function, "module:function", or "paper" for the study's eight."""
    if isinstance(methods, Mapping):
        return {str(name): _to_function(method, load) for name, method in methods.items()}
    estimators: dict[str, Estimator] = {}
    for item in to_list("methods", methods):
        for method in PAPER_METHODS if item == "paper" else [item]:
            name = method if isinstance(method, str) else getattr(method, "__name__", "estimator")
            if name in estimators:
                raise InputError(f"Two methods are named {name!r}. Pass a dict of name: method.")
            estimators[name] = _to_function(method, load)
    return estimators


def _to_function(method: Any, load: Callable[[str], Any]) -> Any:
    if not (isinstance(method, str) and ":" in method):
        return method if callable(method) else load(method)
    try:
        return resolve_name(method)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot import the method {method!r}: {error}.") from None


def _to_scenario(model: Any) -> Scenario:
    if isinstance(model, Scenario):
        return model
    if isinstance(model, str):
        check_choice("model", model, SCENARIOS)
        return SCENARIOS[model]
    try:
        if not isinstance(model, Mapping):
            return Scenario.binormal(*map(float, model))
        specs = model["negative"], model["positive"]
        return Scenario(str(model["name"]), *(getattr(stats, name)(*x) for name, *x in specs))
    except TypeError, KeyError, AttributeError:
        raise InputError(
            f"A model must be [mu, sigma], a scenario's name, or a description such as "
            f"{{name: heavy, negative: [t, 3], positive: [t, 3, 1.5]}}; got {model!r}."
        ) from None
