"""Options that are not one candidate or party: non-voters, catch-alls and bookkeeping."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from poststrat import InputError, words
from poststrat.arrays import Bools
from poststrat.errors import listing
from poststrat.labels import choose_each
from poststrat.roles import Role, stated_roles


@dataclass(frozen=True)
class OptionKinds:
    """The options that are special, by label. Any other is a candidate, a party or a group.

    `non_voting` are people who chose nobody, `catch_all` pool several options, and `bookkeeping`
    were added to balance two totals.
    """

    non_voting: tuple[str, ...] = ()
    catch_all: tuple[str, ...] = ()
    bookkeeping: tuple[str, ...] = ()

    def votes(self, options: Iterable[str]) -> Bools:
        """The options that someone chose, or that are a group. Only these can lead or be merged."""
        return ~np.isin(list(options), [*self.non_voting, *self.bookkeeping])

    def candidates(self, options: Iterable[str]) -> Bools:
        """The options that are one candidate or party."""
        options = list(options)
        return self.votes(options) & ~np.isin(options, self.catch_all)


def kinds_of(options: Iterable[str], stated: Mapping[str, str]) -> tuple[OptionKinds, list[str]]:
    """The kinds that the user stated or that labels suggest, with a note on each guess."""
    options = list(dict.fromkeys(options))
    roles = dict(zip(options, stated_roles(stated, options), strict=True))
    # The rest, beside one named answer, is not of that answer's kind.
    roles |= {
        o: Role.OPTION for o in options if o[:4] == "not " and o[4:] in roles and not roles[o]
    }
    notes = []
    for role, meaning, vocabularies in (
        (Role.NON_VOTING, "people who chose nobody", (words.NON_VOTING, words.SPOILT)),
        (Role.CATCH_ALL, "several options pooled", (words.CATCH_ALL,)),
    ):
        if guessed := words.called((o for o in options if roles[o] is None), *vocabularies):
            roles |= dict.fromkeys(guessed, role)
            notes.append(
                f"By its label, {listing(guessed)} is taken as {role}: {meaning}. If it is not, "
                f'give --role "{guessed[0]}=option".'
            )
    non_voting, catch_all = (
        tuple(option for option in options if roles[option] is role)
        for role in (Role.NON_VOTING, Role.CATCH_ALL)
    )
    return OptionKinds(non_voting, catch_all), notes


def excluded(source: str, names: Sequence[str], options: Sequence[str]) -> list[str]:
    """The known spellings of options to leave out of the shares."""
    found = choose_each(source, "option", names, options)
    if len(set(options) - set(found)) < 2:
        raise InputError("exclude", "fewer than two options would be left", "Exclude fewer.")
    return found
