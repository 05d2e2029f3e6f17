"""How users write conditions, recodings and lists in settings. Nothing heavy is imported."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


def as_list(value: Any) -> Any:
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if several else [value] if isinstance(value, str | Path) else value


def several(sources: Any) -> list[Any]:
    """One table or a list of them, as a list."""
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def as_texts(value: Any) -> Any:
    """`{"age": ">=18", "party": ["A", "B"]}` as `["age>=18", "party=A", "party=B"]`."""
    if not isinstance(value, Mapping):
        return [value] if isinstance(value, int | float) else as_list(value)
    texts = []
    for name, given in value.items():
        several = as_list(given)
        for text in map(str, (several if isinstance(several, list) else [given]) or [""]):
            texts.append(name + ("" if re.match(r"!=|[<>]=?\s*-?[0-9.-]+$", text) else "=") + text)
    return texts


def checked_conditions(texts: list[str]) -> list[str]:
    if not all(re.search(r".[=<>]", text) for text in texts):
        raise ValueError("write it as office=Governor, party!=Green or age>=18")
    return texts


def checked_encoding(name: str | None) -> str | None:
    try:
        "a".encode(name or "ascii")
    except LookupError:
        raise ValueError("name an encoding such as utf-8, cp1250 or latin-1") from None
    return name


def checked_patterns(patterns: dict[str, str]) -> dict[str, str]:
    try:
        list(map(re.compile, patterns.values()))
    except re.error as error:
        raise ValueError(f"give a regular expression ({error})") from None
    return patterns


def _merged(old: Any, new: Any) -> Any:
    if old is None:
        return new
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _merged(old.get(name), value) for name, value in new.items()}
    return [*as_texts(old), *as_texts(new)]


def by_table(texts: Iterable[object]) -> dict[str, dict[str, Any]]:
    """From a list of `TABLE: KEY=VALUE`, where the value may be TOML."""
    value: dict[str, dict[str, Any]] = {}
    for text in texts:
        if not (found := re.fullmatch(r"(?:([^=]+?):\s*)?(\w+)(\.[^=]+?)?\s*=(.*)", str(text))):
            raise ValueError("write it as 'survey: sheet=Wave 2'")
        table, key, name, given = found[1] or "*", found[2], found[3], found[4].strip()
        with suppress(tomllib.TOMLDecodeError):
            given = tomllib.loads(f"v = {given}")["v"] if given[:1] in "[{\"'" else given
        own = value.setdefault(table, {})
        own[key] = _merged(own.get(key), {name[1:]: given} if name else given)
    return value


def nested(texts: Iterable[object], remedy: str) -> dict[str, dict[str, str]]:
    """From a list of `NAME:NAME=VALUE`."""
    rules: dict[str, dict[str, str]] = {}
    for text in texts:
        if not (found := re.fullmatch(r"(.+?):(.*)=(.*)", str(text))):
            raise ValueError(remedy)
        rules.setdefault(found[1], {})[found[2]] = found[3]
    return rules
