"""Recover missing network-monitoring data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from netmend.api.decompose import decompose as decompose
    from netmend.api.evaluate import evaluate as evaluate
    from netmend.api.fill import fill as fill
    from netmend.api.filled import Filled as Filled
    from netmend.api.labelled_model import LabelledModel as LabelledModel
    from netmend.api.stream import Stream as Stream
    from netmend.cells import Cells as Cells
    from netmend.errors import NetmendError as NetmendError
    from netmend.models.cp.driver import Fit as Fit
    from netmend.models.cp.losses import Expectile as Expectile
    from netmend.models.cp.losses import Poisson as Poisson
    from netmend.models.cp.model import Model as Model
    from netmend.sinks.summary import Summary as Summary
    from netmend.sources.prometheus.source import Prometheus as Prometheus
    from netmend.sources.totals.given import Totals as Totals

# Names load on first use, so that `netmend --help` does not wait for NumPy and Numba.
_HOMES = {
    "Cells": "cells",
    "Expectile": "models.cp.losses",
    "Filled": "api.filled",
    "Fit": "models.cp.driver",
    "LabelledModel": "api.labelled_model",
    "Model": "models.cp.model",
    "NetmendError": "errors",
    "Poisson": "models.cp.losses",
    "Prometheus": "sources.prometheus.source",
    "Stream": "api.stream",
    "Summary": "sinks.summary",
    "Totals": "sources.totals.given",
    "decompose": "api.decompose",
    "evaluate": "api.evaluate",
    "fill": "api.fill",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'netmend' has no attribute {name!r}")
    return getattr(import_module(f"netmend.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
