"""Arrays, sparse matrices and tables of labels in one netCDF file, with no pickle."""

import json
from collections.abc import Mapping
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from poststrat import InputError

_SPARSE_PARTS = ("data", "indices", "indptr")
_BLOCK = 1 << 20


def write(path: Path, parts: Mapping[str, Any]) -> None:
    import xarray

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
    variables = {
        name: ([f"{name}_axis{i}" for i in range(array.ndim)], array)
        for name, array in arrays.items()
    }
    dataset = xarray.Dataset(variables, attrs={"manifest": json.dumps(manifest)})
    _try_space(path, sum(a.nbytes * (32 if a.dtype == object else 1) for a in arrays.values()))
    dataset.to_netcdf(path, engine="h5netcdf")


def _try_space(path: Path, size: int) -> None:
    """HDF5 crashes the process if the disk fills under it, so find that out with zeros first."""
    with path.open("wb") as file:
        file.writelines(repeat(bytes(_BLOCK), size // _BLOCK + 2))


def read(path: Path) -> dict[str, Any]:
    import xarray

    try:
        dataset = xarray.load_dataset(path, engine="h5netcdf", decode_cf=False)
        manifest = json.loads(dataset.attrs["manifest"])
    except (OSError, ValueError, KeyError) as error:
        remedy = "Copy the whole result folder, or run the command again."
        raise InputError(str(path), f"cannot be read ({error})", remedy) from None

    def column(name: str) -> Any:
        if f"{name}_labels" not in dataset:
            return dataset[name].values
        labels = pd.Index(dataset[f"{name}_labels"].values, dtype="str")
        return pd.Categorical.from_codes(dataset[name].values, labels)

    parts: dict[str, Any] = {}
    for name, form in manifest.items():
        if "columns" in form:
            columns = {title: column(f"{name}_{i}") for i, title in enumerate(form["columns"])}
            parts[name] = pd.DataFrame(columns, index=range(form["rows"]))
        elif "shape" in form:
            data, indices, starts = (dataset[f"{name}_{piece}"].values for piece in _SPARSE_PARTS)
            parts[name] = sparse.csr_array((data, indices, starts), shape=tuple(form["shape"]))
        else:
            parts[name] = np.asarray(dataset[name].values)
    return parts
