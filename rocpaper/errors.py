"""Exception types, and the validation of scalar parameters."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from string.templatelib import Template, convert
from typing import Any


@dataclass(frozen=True)
class Param:
    """A parameter that an error message refers to, with an optional value."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class InputError(ValueError):
    """Invalid input. Each `Param` in a template string is kept as data.

    The command line can therefore write a parameter as its flag, without parsing the message.
    """

    def __init__(self, message: str | Template) -> None:
        self.parts = tuple(_split_message(message))
        super().__init__(self.format_message(str))

    def format_message(self, format_parameter: Callable[[Param], str]) -> str:
        return "".join(p if isinstance(p, str) else format_parameter(p) for p in self.parts)


class MissingColumnError(InputError):
    """A file does not have the required `column`."""

    def __init__(self, message: str | Template, column: str = "") -> None:
        super().__init__(message)
        self.column = column


class InfeasibleCriterionError(InputError):
    """No threshold of the marker satisfies the criterion."""


class InfeasibleDesignError(InputError):
    """No supported sample size attains the requested power or width."""


class InsufficientDataError(InputError):
    """No positive observation has a negative one to be compared with."""


class EstimationError(ValueError):
    """The estimator is undefined on this sample or, in a batch, on the `failed` rows."""

    failed: Any = None

    @classmethod
    def raise_if(cls, failed: Any, reason: str) -> None:
        if failed.any():
            error = cls(reason)
            error.failed = failed
            raise error

    @property
    def reason(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f'{self.reason}. method="empirical" is defined on every sample.'


def _split_message(message: Any) -> Iterator[str | Param]:
    if isinstance(message, InputError):
        yield from message.parts
    elif not isinstance(message, Template):
        yield message if isinstance(message, Param) else str(message)
    else:
        for item in message:
            if isinstance(item, str):
                yield item
            elif isinstance(item.value, Param | Template | InputError):
                yield from _split_message(item.value)
            else:
                yield format(convert(item.value, item.conversion), item.format_spec)


def format_values(values: Iterable[Any], max_count: int = 8) -> str:
    quoted = [repr(str(value)[:80]) for value in values]
    remainder = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder


def format_suggestion(name: Any, choices: Iterable[Any]) -> str:
    """Suggest the choices that are closest to a misspelt `name`, or else the first 16."""
    by_key = {str(choice).casefold(): choice for choice in choices}
    if matches := get_close_matches(str(name).casefold(), by_key, n=3):
        return f"Did you mean {format_values(by_key[match] for match in matches)}?"
    return f"Choose from {format_values(by_key.values(), max_count=16)}."


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(t"Unknown {Param(name)} {value!r}. {format_suggestion(value, choices)}")


def check_fraction(name: str, value: Any, *, inclusive: bool = False) -> None:
    """Require a number in (0, 1), or in [0, 1] if `inclusive`."""
    number: Any = value if isinstance(value, float | Real) else -1
    if not (0 <= number <= 1 if inclusive else 0 < number < 1):
        raise InputError(t"{Param(name)} must be a number between 0 and 1; got {value!r}.")


def check_positive(name: str, value: float) -> None:
    if not 0 < value < float("inf"):
        raise InputError(t"{Param(name)} must be positive and finite; got {value!r}.")


def check_count(name: str, value: Any, minimum: int = 0, maximum: float = 1e9) -> None:
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or not minimum <= int(value) <= maximum:
        bounds = f"from {minimum} to {maximum:,.0f}"
        raise InputError(t"{Param(name)} must be an integer {bounds}; got {value!r}.")
