"""Mistakes of the user's, and the checks that name them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral


class UserError(ValueError):
    """A mistake that the user can mend. The command line prints it and exits with status 2."""


def suggestion(word: str, choices: Iterable[str], also: Iterable[str] = ()) -> str:
    """Name the choice that is nearest to `word`, or all of them if none is near.

    Those in `also` are offered only when they are near.
    """
    names = sorted(choices)
    lowered = {name.lower(): name for name in (*also, *names)}
    if near := get_close_matches(word.lower(), lowered, n=1):
        return f"Did you mean {lowered[near[0]]!r}?"
    # Difflib finds no likeness between a one-letter name and a word that holds it.
    if short := [name for name in names if len(name) == 1 and name in word]:
        return f"Did you mean {short[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."


def require_at_least(least: float, /, **values: float) -> None:
    for name, value in values.items():
        if not least <= value < float("inf"):
            raise UserError(f"{name} must be finite and at least {least}, not {value}")


def whole(name: str, value: object, least: int) -> int:
    """`value` as a Python int, whatever kind of whole number it is: 1e6 is one too."""
    if not (isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())):
        raise UserError(f"{name} must be a whole number, not {value!r}")
    require_at_least(least, **{name: int(value)})
    return int(value)


def require_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < float("inf"):
            raise UserError(f"{name} must be finite and above 0, not {value}")


def require_shape(name: str, found: Sequence[int], wanted: Sequence[int]) -> None:
    if tuple(found) != tuple(wanted):
        raise UserError(f"{name} must be {list(wanted)}, not {list(found)}")


def require_fraction(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value <= 1:
            raise UserError(f"{name} must be between 0 and 1, not {value}")
