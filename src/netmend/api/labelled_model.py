"""Labelled data as the engine's tensor, and the model with the labels put back."""

import logging
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from netmend.api.inputs import as_dataset, is_paths
from netmend.cells import Cells
from netmend.errors import NetmendError
from netmend.evaluation.scores import outsized
from netmend.models.cp.model import FORMAT_VERSION, Model
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset
from netmend.sources.arrays import mode_names, to_tensor
from netmend.sources.files.paths import expand, format_of, open_sources
from netmend.storage import PathLike, load_archive, save_archive

Labels = dict[str, np.ndarray]
MOSTLY_EMPTY = 4  # past this many possible series for each that occurs, cells take less memory


@dataclass(frozen=True, eq=False, repr=False)
class LabelledModel(Model):
    """`labels` has each mode's name, in the order of `factors`, and the label of each of its rows.

    `Model.load` opens the same file, and takes the factors alone.
    """

    labels: Labels

    def save(self, path: PathLike) -> None:
        arrays = {f"factor{mode}": factor for mode, factor in enumerate(self.factors)}
        arrays |= {f"labels{mode}": own for mode, own in enumerate(self.labels.values())}
        header = {"order": len(self.factors), "modes": list(self.labels)}
        save_archive(path, "model", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "LabelledModel":
        header, arrays = load_archive(path, "model", FORMAT_VERSION)
        try:
            labels = {name: arrays[f"labels{mode}"] for mode, name in enumerate(header["modes"])}
        except KeyError as error:
            raise NetmendError(f"{path} has no labels; open it with netmend.Model.load") from error
        return cls(Model.load(path).factors, labels)


def labelled_tensor(data: Any, reading: Reading) -> tuple[np.ndarray | Cells, Labels]:
    """The one value column of any input that `fill` takes, and the labels of its modes."""
    if is_paths(data) and reading == Reading():
        paths = expand(data)
        if len(paths) == 1 and format_of(paths[0]) == "tns":
            return _listed_cells(paths, reading)
    dataset = as_dataset(data, reading)
    labels = labels_of(dataset)
    (measure,) = dataset.measures.values()
    warnings = list(dataset.warnings)
    if warning := outsized(measure.values):
        warnings.append(f"{warning}; the model will follow them unless you blank them")
    for warning in warnings:
        logging.getLogger("netmend").warning("Warning: %s.", warning)
    return tensor_of(dataset, measure.values), labels


def labels_of(dataset: Dataset) -> Labels:
    """The labels of the modes of a data set that has one value column."""
    if len(names := list(dataset.measures)) > 1:
        choices = listed(names)
        raise NetmendError(f"a model fits one value column; choose among {choices} with --values")
    modes = [*(dataset.modes or [("series", names)]), (dataset.time.name, dataset.time.labels)]
    return {name: _plain(own) for name, own in modes}


def tensor_of(dataset: Dataset, matrix: np.ndarray) -> np.ndarray | Cells:
    """A (series, slots) matrix with an axis for each mode."""
    if prod(dataset.shape) <= MOSTLY_EMPTY * matrix.size:
        return to_tensor(dataset, matrix)
    series, slots = np.nonzero(~np.isnan(matrix))
    coords = np.column_stack([dataset.keys[series], slots])
    return Cells(coords, matrix[series, slots], dataset.shape)


def _listed_cells(paths: Any, reading: Reading) -> tuple[Cells, Labels]:
    """A coordinate list stays sparse, since it may be far too large to hold dense."""
    from netmend.sources.files.tns import read_cells

    cells, bases = read_cells(next(open_sources(paths)), reading)
    modes = zip([*mode_names(len(bases) - 1), "time"], cells.shape, bases, strict=True)
    return cells, {name: np.arange(length) + base for name, length, base in modes}


def _plain(labels: Any) -> np.ndarray:
    """Labels in a type that an archive holds without pickle."""
    array = np.asarray(labels)
    return np.array([str(label) for label in array]) if array.dtype == object else array
