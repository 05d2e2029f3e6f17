"""One colour for each option."""

import re
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb

from mrp_ei.plot.style import INK
from mrp_ei.plot.views import REST, Shown, is_abstention, options_by_size, party_of
from mrp_ei.results.transfers import Transfers
from poststrat import InputError, labels

Colours: TypeAlias = Mapping[str, str] | None

# Okabe and Ito's colours, then some of Paul Tol's: both sets are made for colour-blind readers.
SAFE = (
    *("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#663300", "#44aa99", "#f0e442"),
)
DARK, GREY, PALE = "#555555", "#888888", "#bdbdbd"
# A Green party drawn in orange would mislead.
_NAMED = {"blue": SAFE[0], "red": SAFE[1], "green": SAFE[2], "orange": SAFE[3], "yellow": SAFE[11]}
# Defaults nearer than this to one of the user's colours, in RGB, are passed over.
ALIKE = 0.25


def palette(*results: Shown, colours: Colours = None) -> dict[str, str]:
    """A colour for every option of these results: yours, or else a default in order of size.

    Candidates take their party's colour. Options beyond the twelfth are grey.

    Parameters
    ----------
    *results
        Those that should agree.
    colours
        Your own, by option: any that matplotlib knows.

    Returns
    -------
    dict
        A colour such as `#0072b2` for each option.

    Examples
    --------
    >>> colours = mrp_ei.plot.palette(flows, colours={"Anchor": "navy"})
    """
    own = {labels.key(name): _checked(name, colour) for name, colour in (colours or {}).items()}
    names = list(dict.fromkeys([*(n for r in results for n in options_by_size(r)), REST]))
    neutral = dict.fromkeys(filter(is_abstention, names), PALE) | {REST: GREY}
    for special in (result.kinds for result in results):
        neutral |= dict.fromkeys(special.non_voting, PALE) | dict.fromkeys(special.catch_all, GREY)
        neutral |= dict.fromkeys(special.bookkeeping, DARK)
    chosen = {labels.key(name): colour for name, colour in neutral.items()} | own
    taken = np.array([to_rgb(colour) for colour in own.values()]).reshape(-1, 3)
    free = [c for c in SAFE if (np.linalg.norm(taken - to_rgb(c), axis=1) > ALIKE).all()]
    flows = (result for result in results if isinstance(result, Transfers))
    party = {to: name for result in flows for to, name in party_of(result).items()}
    leaders = [labels.key(name) for name in names if party.get(name, name) == name]
    for key in leaders:
        for word in re.findall(r"\w+", key):
            if key not in chosen and (colour := _NAMED.get(word.removesuffix("s"))) in free:
                chosen[key] = free.pop(free.index(str(colour)))
    for key in leaders:
        if key not in chosen:
            chosen[key] = free.pop(0) if free else GREY
    return {
        name: chosen.get(labels.key(name)) or chosen.get(labels.key(party.get(name)), GREY)
        for name in [*names, *party]
    }


def _checked(option: str, colour: str) -> str:
    try:
        return to_hex(colour)
    except (ValueError, TypeError):
        problem = f"'{colour}', given for '{option}', is not a colour"
        raise InputError("colours", problem, "Give a name or a code such as '#0072b2'.") from None


def series(names: list[str]) -> dict[str, str]:
    """Colours for things that are not options, such as methods."""
    apart = (INK, SAFE[10], SAFE[7], SAFE[8], *SAFE[:7])
    return {name: apart[i % len(apart)] for i, name in enumerate(names)}


def tint(colour: str, strength: float) -> str:
    """The colour mixed with white, or above 1 with black."""
    rgb = np.array(to_rgb(colour))
    red, green, blue = 1 - strength * (1 - rgb) if strength <= 1 else rgb * (2 - strength)
    return to_hex((red, green, blue))


def ramp(colour: str) -> LinearSegmentedColormap:
    """From nearly white, through the colour, to a darker shade of it."""
    stops = [(0.0, tint(colour, 0.06)), (0.7, colour), (1.0, tint(colour, 1.4))]
    return LinearSegmentedColormap.from_list("option", stops)


def ink_on(colour: str) -> str:
    """Dark or white text, whichever has more contrast."""
    luminance = np.array(to_rgb(colour)) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return INK if luminance > 0.22 else "white"
