"""The words that stand for each goal, and which goals some words pick out."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from meta_agent.language.words import NAMING, STATING, Kind, Vocabulary, Word
from wrappers.goals import Goal

_BINDING = {Kind.NOUN, Kind.POSITION, Kind.ACTION, Kind.STATE, Kind.UNKNOWN}
_BINDING |= {Kind.IS, Kind.REMARK}
"""A goal that lacks a word of these kinds is not meant. Other words count only in its favour."""
_TELLING = {*NAMING, *STATING}


class Match(NamedTuple):
    """How well some words describe a goal. The greater is the better."""

    is_whole: bool
    """Whether they have all that the goal's name or one of its sentences has."""
    of_name: int
    """How many words of its name they have."""
    exactly: int
    """How many of those they have in their usual sense."""


class Meaning:
    """A goal's words, from its name, its `say` list, and the names of its part."""

    def __init__(self, goal: Goal, vocabulary: Vocabulary) -> None:
        self.goal, self.part = goal, goal.part
        name, *sentences = (vocabulary.read(text) for text in (goal.name, *goal.say))
        part = vocabulary.read(f"{goal.part.name} {goal.part.body}")
        self.names = [word for word in name if word.kind in NAMING]
        """What a later "it" may stand for."""
        self._name = _usual(name, {*_TELLING, Kind.VERB, Kind.PREPOSITION})
        # A model's left and right, and its numbers, need not be the user's.
        lettered = (word for word in part if word.text.isalpha())
        self._part = _usual(lettered, {Kind.NOUN, Kind.GENERIC, Kind.VERB})
        self._verbs = _usual(itertools.chain(*sentences), {Kind.VERB})
        self._phrases = [self._phrase(words) for words in (name, *sentences)]
        self._details = _usual(name, {Kind.VERB}).union(*self._phrases) - self._part
        """What its name and its sentences say about the part."""
        self.senses = self._name | self._part | self._details
        self.senses |= {"onto", "into"} if goal.part.is_free_body else set()

    def _phrase(self, words: list[Word]) -> set[str]:
        """The senses that matter in a name or a sentence. Its verb does only if nothing else is
        said about the part, as in "press the button"."""
        telling = _usual(words, _TELLING)
        return telling if telling - self._part else telling | _usual(words, {Kind.VERB})

    def fits(self, words: Sequence[Word], kinds: Collection[Kind] = _BINDING) -> bool:
        """Whether nothing in these words speaks against it. "On the drawer" is not "in" it."""
        places = (word for word in words if word.kind == Kind.PREPOSITION)
        if "into" in self._name and any("into" not in word.senses for word in places):
            return False
        return all(self.senses.intersection(word.senses) for word in words if word.kind in kinds)

    def is_named_in(self, words: Iterable[Word]) -> bool:
        """Whether these words name its part."""
        return any(self._part.intersection(w.senses) for w in words if w.kind != Kind.VERB)

    def rank(self, words: Sequence[Word]) -> Match:
        said = {sense for word in words for sense in word.senses}
        # A goal that is named after its part alone is not meant by "leave" or "lower" that part.
        verbs = _usual(words, {Kind.VERB, Kind.DIRECTION})
        is_bare = verbs <= self._verbs | self.senses
        phrases = (one for one in self._phrases if one - self._part or (one and is_bare))
        is_whole = any(phrase <= said for phrase in phrases)
        return Match(is_whole, len(said & self._name), len(_usual(words, Kind) & self._name))

    def is_described_by(self, words: Sequence[Word]) -> bool:
        """Whether these words say enough: a whole phrase, or its part and something about it."""
        telling = (word for word in words if word.kind != Kind.GENERIC)
        has_detail = any(self._details.intersection(word.senses) for word in telling)
        return self.rank(words).is_whole or (has_detail and self.is_named_in(words))


def best(meanings: Sequence[Meaning], words: Sequence[Word]) -> list[Meaning]:
    """Those that these words describe best. If there are several, the words are ambiguous."""
    top = max((one.rank(words) for one in meanings), default=None)
    return [one for one in meanings if one.rank(words) == top]


def _usual(words: Iterable[Word], kinds: Iterable[Kind]) -> set[str]:
    return {word.senses[0] for word in words if word.kind in set(kinds)}
