"""The one error that bad input raises, and the checks that many entry points share."""

from importlib import import_module
from numbers import Integral, Real
from types import ModuleType

from netmend.wording import option, worded


class NetmendError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return worded(super().__str__())


def check_fraction(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise NetmendError(f"{option(name)} must lie strictly between 0 and 1, not {value!r}")


def check_whole(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and int(value) >= least):
        raise NetmendError(
            f"{option(name)} must be a whole number of at least {least}, not {value!r}"
        )


def check_non_negative(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < float("inf")):
        raise NetmendError(f"{option(name)} must be a finite number of at least 0, not {value!r}")


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or give the line that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise NetmendError(
            f'this needs {module}: in the netmend checkout, run pip install ".[{extra}]"'
        ) from error
