"""draws.nc: a netCDF tree that xarray and ArviZ open, with no pickle.

The group `posterior` has labelled draws. `constant_data` has the arrays, sparse matrices and tables
from which a result is rebuilt; formats 1 and 2 had those alone, at the root.
"""

import json
import os
from collections.abc import Mapping
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from poststrat import InputError

_SPARSE_PARTS = ("data", "indices", "indptr")
# Bytes, or values, written at once.
_BLOCK = 1 << 20
# How netCDF marks a dimension that has no coordinates.
_BARE = "This is a netCDF dimension but not a netCDF variable."


def write(path: Path, parts: Mapping[str, Any], drawn: Mapping[str, pd.DataFrame]) -> None:
    """`drawn` has the labels of those parts that are draws (cell, draw) of the posterior."""
    import h5py

    arrays, manifest = _flattened({k: v for k, v in parts.items() if k not in drawn})
    sizes = [array.nbytes * (32 if array.dtype == object else 1) for array in arrays.values()]
    _try_space(path, sum(sizes) + sum(parts[k].nbytes + 512 * len(v) for k, v in drawn.items()))
    with h5py.File(path, "w") as file:
        group = file.create_group("constant_data")
        group.attrs["manifest"] = json.dumps(manifest | {name: {"drawn": True} for name in drawn})
        for name, array in arrays.items():
            _add(group, name, [f"axis{i}_{n}" for i, n in enumerate(array.shape)], array)
        posterior = file.create_group("posterior") if drawn else None
        for name, labels in drawn.items():
            _add_draws(posterior, name, labels, parts[name])


def _flattened(parts: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays: dict[str, Any] = {}
    manifest: dict[str, Any] = {}
    for name, part in parts.items():
        if isinstance(part, pd.DataFrame):
            manifest[name] = {"columns": list(part.columns), "rows": len(part)}
            for i, column in enumerate(part):
                if pd.api.types.is_numeric_dtype(part[column]):
                    arrays[f"{name}_{i}"] = part[column].to_numpy()
                else:
                    labels = pd.Categorical(part[column])
                    arrays[f"{name}_{i}"] = labels.codes
                    arrays[f"{name}_{i}_labels"] = labels.categories.to_numpy(dtype=object)
        elif isinstance(part, sparse.csr_array):
            manifest[name] = {"shape": [int(length) for length in part.shape]}
            arrays |= {f"{name}_{piece}": getattr(part, piece) for piece in _SPARSE_PARTS}
        else:
            manifest[name], arrays[name] = {}, part
    return arrays, manifest


def _add(group: Any, name: str, axes: list[str], array: Any, fill: bool = True) -> Any:
    """netCDF's dimensions are HDF5's scales. h5netcdf would take several times as long."""
    import h5py

    kind = {"O": h5py.string_dtype(), "b": np.int8}.get(array.dtype.kind, array.dtype)
    variable = group.create_dataset(
        name, array.shape, kind, np.asarray(array, kind) if fill else None
    )
    if array.dtype == bool:
        variable.attrs["dtype"] = "bool"
    if axes == [name]:
        return variable.make_scale(name)
    for dimension, axis, length in zip(variable.dims, axes, array.shape, strict=True):
        if axis not in group:
            group.create_dataset(axis, (length,), "f4").make_scale(f"{_BARE}{length:10}")
        dimension.attach_scale(group[axis])
    return variable


def _add_draws(group: Any, name: str, labels: pd.DataFrame, values: Any) -> None:
    """Dimensions `chain`, `draw` and `cell`. Those of later tables start with their name."""
    prefix, (cells, draws) = f"{name}_" if len(group) else "", values.shape
    if not prefix:
        _add(group, "chain", ["chain"], np.arange(1))
        _add(group, "draw", ["draw"], np.arange(draws))
    cell, text = f"{prefix}cell", labels.astype("str").to_numpy(object)
    _add(group, cell, [cell], np.array([*map(", ".join, text)], object))
    titles = [f"{prefix}{title}".replace("/", "_").replace(" ", "_") for title in labels]
    coordinates = {t: c for t, c in zip(titles, text.T, strict=True) if t not in group}
    for title, column in coordinates.items():
        _add(group, title, [cell], column)
    variable = _add(group, name, ["chain", "draw", cell], values.T[None], fill=False)
    variable.attrs["coordinates"] = " ".join(coordinates)
    for first in range(0, draws, step := max(8, _BLOCK // max(cells, 1))):
        variable[0, first : min(first + step, draws)] = values[:, first : first + step].T


def _try_space(path: Path, size: int) -> None:
    """HDF5 crashes the process if the disk fills under it, so claim the space first."""
    with path.open("wb") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size + 2 * _BLOCK)
        else:
            file.writelines(repeat(bytes(_BLOCK), size // _BLOCK + 2))


def read(path: Path) -> dict[str, Any]:
    import h5py

    try:
        with h5py.File(path) as file:
            group = file.get("constant_data", file)
            manifest = json.loads(group.attrs["manifest"])
            return {name: _part(group, name, form) for name, form in manifest.items()}
    except (OSError, ValueError, KeyError) as error:
        remedy = "Copy the whole result folder, or run the command again."
        raise InputError(str(path), f"cannot be read ({error})", remedy) from None


def _part(group: Any, name: str, form: dict[str, Any]) -> Any:
    if "drawn" in form:
        return np.ascontiguousarray(group.file["posterior"][name][0].T)
    if "columns" in form:
        columns = {title: _column(group, f"{name}_{i}") for i, title in enumerate(form["columns"])}
        return pd.DataFrame(columns, index=range(form["rows"]))
    if "shape" in form:
        data, indices, starts = (group[f"{name}_{piece}"][()] for piece in _SPARSE_PARTS)
        return sparse.csr_array((data, indices, starts), shape=tuple(form["shape"]))
    return _column(group, name)


def _column(group: Any, name: str) -> Any:
    values = group[name][...]
    if f"{name}_labels" not in group:
        return values.astype(bool) if "dtype" in group[name].attrs else values
    labels = group[f"{name}_labels"]
    text = labels.asstr()[()] if labels.dtype == object else labels[()]
    return pd.Categorical.from_codes(values, pd.Index(text, dtype="str"))
