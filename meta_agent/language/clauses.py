"""Parting a sentence's words into clauses, and finding the order in which those are meant."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from meta_agent.language.words import NAMING, STATING, Kind, Word, begins_name

_LINKS = {Kind.AND, Kind.COMMA, Kind.THEN, Kind.SO, Kind.BUT, Kind.EXCEPT, Kind.BEFORE, Kind.AFTER}
_LINKS |= {Kind.BECAUSE, Kind.ENSURE}
_SILENT = {Kind.FILLER, Kind.POLITE}
_LASTING = {Kind.AFTER, Kind.BEFORE, Kind.ENSURE}
"""These links go on over an "and"."""
_VERBS = {Kind.VERB, Kind.ACTION}


@dataclass(eq=False)
class Clause:
    """The words about one goal, or about one group of goals."""

    links: set[Kind] = field(default_factory=set)
    """The kinds of the words that join it to the clause before, such as "and" or "after"."""
    words: list[Word] = field(default_factory=list)
    is_remark: bool = False
    """Whether it only states something, as "the door is open" does."""

    def of(self, kinds: Collection[Kind]) -> list[Word]:
        return [word for word in self.words if word.kind in kinds]

    @property
    def has_verb(self) -> bool:
        return bool(self.of(_VERBS))

    @property
    def is_fragment(self) -> bool:
        """Whether it only names something, and leaves the rest to a neighbour."""
        return not self.of(_VERBS | STATING)

    @property
    def lacks_noun(self) -> bool:
        """Whether it ends in a position, as "the front left" does."""
        return self.words[-1].kind == Kind.POSITION

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


def clauses_of(words: Sequence[Word]) -> list[Clause]:
    """The clauses in the order in which they are written, without the words that say nothing."""
    spoken = [word for word in words if word.kind not in _SILENT]
    found = [Clause({Kind.THEN})]
    for place, word in enumerate(spoken):
        if found[-1].words and word.kind in _LINKS:
            found.append(Clause())
        elif _begins_another(found[-1], word, spoken[place + 1 :]):
            found.append(Clause({Kind.COMMA}))
        if word.kind in (*_LINKS, Kind.FIRST):
            found[-1].links.add(word.kind)
        else:
            found[-1].words.append(word)
    found = [clause for clause in found if clause.words]
    for before, clause in zip([Clause(), *found], found, strict=False):
        _read_links(before, clause)
    return found


def _begins_another(clause: Clause, word: Word, rest: list[Word]) -> bool:
    """Whether a command follows another with nothing between, as in "open it turn on the light"."""
    is_whole = clause.of({*NAMING, Kind.POINTER}) and clause.of({*STATING, Kind.PREPOSITION})
    return bool(is_whole) and Kind.BECAUSE not in clause.links and _begins_command([word, *rest])


def _begins_command(words: list[Word]) -> bool:
    """Whether these words begin with a verb and its object."""
    verb, *rest = words
    if rest and rest[0].kind in (Kind.STATE, Kind.DIRECTION):
        del rest[0]
    return verb.kind in _VERBS and begins_name(rest)


def _read_links(before: Clause, clause: Clause) -> None:
    """Marks the remarks and the exceptions.

    "The door is open" is a command after "make sure" or "once". A statement with a command in it
    is not passed over as a remark, so it is refused in the end.
    """
    links, goes_on, words = clause.links, clause.links <= {Kind.AND, Kind.COMMA}, clause.words
    if links == {Kind.AND}:
        links |= before.links & _LASTING
    if links & {Kind.ENSURE, Kind.AFTER}:
        clause.words = [word for word in words if word.kind != Kind.IS] or words
    commands = any(_begins_command(words[place:]) for place in range(len(words)))
    states = bool(clause.of({Kind.IS, Kind.REMARK})) and not commands
    clause.is_remark = states or Kind.BECAUSE in links
    before.is_remark |= Kind.SO in links and bool(before.of({Kind.UNKNOWN}))
    if clause.is_fragment and (Kind.BUT in links or (goes_on and Kind.EXCEPT in before.links)):
        links.add(Kind.EXCEPT)


def in_order(clauses: Sequence[Clause]) -> list[Clause]:
    """The clauses in the order in which they are to be done.

    "After B, A" and "A after B" both give B and then A. In the first, B leads: it belongs with what
    follows it. In the second it belongs with what went before, and is put in front of that.
    """
    stretches = _stretches(clauses)
    ordered: list[list[Clause]] = []
    put_off: list[list[Clause]] = []  # those with a leading "before", until their sentence ends
    place = 0  # where the last stretch was put
    for stretch, following in zip(stretches, [*stretches[1:], None], strict=True):
        links = stretch[0].links
        begins = links & {Kind.THEN, Kind.AND, Kind.COMMA, Kind.BUT}
        leads = begins and following and following[0].links == {Kind.COMMA}
        if Kind.THEN in links:
            ordered, put_off = ordered + put_off, []
        if Kind.BEFORE in links and leads:
            put_off.append(stretch)
            continue
        if Kind.FIRST in links and not links & {Kind.AFTER, Kind.BEFORE}:
            place = 0
        elif Kind.AFTER not in links or leads or Kind.THEN in links:
            place = len(ordered)
        ordered.insert(place, stretch)
    return [clause for stretch in ordered + put_off for clause in stretch]


def _stretches(clauses: Sequence[Clause]) -> list[list[Clause]]:
    """Runs of clauses that stay together, because they share a verb or an "after" or a "before"."""
    found: list[list[Clause]] = []
    for clause in clauses:
        shared = found[-1][-1].links & {Kind.AFTER, Kind.BEFORE} if found else set()
        only_names = clause.is_fragment and clause.links <= {Kind.AND, Kind.COMMA}
        if found and (only_names or (shared and clause.links == {Kind.AND, *shared})):
            found[-1].append(clause)
        else:
            found.append([clause])
    return found
