"""Values that cannot be changed, however deep they lie."""

from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("A result is read-only. Change a copy: list(...) or dict(...).")


def _lent(value: Any) -> Any:
    """A table is lent as a view, which pandas copies if it is written to."""
    return value.copy(deep=False) if type(value) is pd.DataFrame else value


class FrozenList(list[Any]):
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return frozen, (list(self),)


class FrozenDict(dict[Any, Any]):
    clear = pop = popitem = setdefault = update = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return frozen, (dict(self),)


def frozen(value: Any) -> Any:
    """Dicts and lists are copied; arrays and dataclasses are locked where they are."""
    if isinstance(value, dict):
        return FrozenDict({key: frozen(item) for key, item in value.items()})
    if type(value) in (list, tuple):
        return (FrozenList if type(value) is list else tuple)(map(frozen, value))
    if isinstance(value, np.ndarray | sparse.csr_array):
        (value if isinstance(value, np.ndarray) else value.data).setflags(write=False)
    elif is_dataclass(value) and not isinstance(value, type):
        for field in (field for field in fields(value) if not field.metadata.get("cache")):
            object.__setattr__(value, field.name, frozen(getattr(value, field.name)))
    return value


class Frozen:
    """A base for frozen dataclasses whose contents are frozen too, but for a `cache`."""

    def __post_init__(self) -> None:
        frozen(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        frozen(self)

    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            value = object.__getattribute__(self, name)
            if type(value) is FrozenDict:
                return FrozenDict({key: _lent(item) for key, item in value.items()})
            return _lent(value)
