"""Turning a text into words, each with its kind and its senses. Small typing errors are mended."""

import dataclasses
import functools
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

import snowballstemmer
from rapidfuzz.distance import OSA


class Kind(StrEnum):
    """What a word does in a command. english.toml has the words of each kind."""

    NOUN = auto()
    """It names a thing or tells things apart, as "drawer" and "green" do."""
    POSITION = auto()
    GENERIC = auto()
    """A noun that can be added to many names, as in "the microwave door"."""
    ACTION = auto()
    """A verb that says how a part should end up, as "open" does."""
    STATE = auto()
    """It says the same and is no verb, as "off" does."""
    DIRECTION = auto()
    """It may say that, as in "dial up", or may say nothing, as in "open up"."""
    VERB = auto()
    """Any other verb, such as "put". It may hint at a state, as "pull" does."""
    PREPOSITION = auto()
    ARTICLE = auto()
    POINTER = auto()
    """It refers to something that is named elsewhere, as "it" and "that" do."""
    THEM = auto()
    OTHER = auto()
    ALL = auto()
    NUMBER = auto()
    AND = auto()
    COMMA = auto()
    THEN = auto()
    SO = auto()
    BUT = auto()
    EXCEPT = auto()
    BEFORE = auto()
    AFTER = auto()
    FIRST = auto()
    IS = auto()
    ENSURE = auto()
    REMARK = auto()
    """It makes its clause a statement, which asks for nothing."""
    BECAUSE = auto()
    QUESTION = auto()
    NEGATION = auto()
    CHOICE = auto()
    POLITE = auto()
    FILLER = auto()
    UNKNOWN = auto()


NAMING = {Kind.NOUN, Kind.POSITION, Kind.GENERIC}
"""The kinds that say which part or place is meant."""
STATING = {Kind.ACTION, Kind.STATE, Kind.DIRECTION}
"""The kinds that say how it should end up."""
_GIVE_WAY = {Kind.FILLER, Kind.FIRST, Kind.THEN, Kind.OTHER}
"""A word of these kinds becomes a noun in a run that has it in a goal's name."""
_SMALL = {
    *(Kind.VERB, Kind.GENERIC, Kind.PREPOSITION, Kind.ARTICLE, Kind.POINTER, Kind.AND, Kind.IS),
    *(Kind.ENSURE, Kind.POLITE, Kind.FILLER),
}
_NEVER_GUESSED = {Kind.REMARK, Kind.BECAUSE, Kind.IS, Kind.SO}
"""A wrong guess at one of these would silently drop a command."""
_CONTRACTIONS = [
    (r"\bcan(?:'?t|not)\b", "can not"),
    (r"\b(do|does|did|is|are|should|would|could|must|wo)n'?t\b", r"\1 not"),
    (r"\b(it|that|what|there|where|who|how)'s\b", r"\1 is"),
    (r"\bi'?m\b", "i am"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'d\b", " would"),
    (r"'ll\b", " will"),
    (r"'s\b", ""),
]
_LONG_WORD = 8
"""A word of so many letters may have two typing errors."""


@dataclass(frozen=True)
class Word:
    """One word, or several that go together, such as "put out"."""

    text: str
    kind: Kind
    senses: tuple[str, ...]
    """What it may mean, with the usual meaning first. Synonyms share their senses."""
    is_plural: bool = False


class Vocabulary:
    """English, and the words of some goals' `names`, of `other` texts, and of a scene's name."""

    def __init__(self, names: Iterable[str], other: Iterable[str], scene: str) -> None:
        self._rewrites, english = _english()
        named = {token for name in names for token in tokens(name)}
        own = named.union(*map(tokens, other))
        kinds = dict.fromkeys(tokens(scene), Kind.GENERIC) | dict.fromkeys(own, Kind.NOUN)
        self._words = {stems([t]): _word(t, kind) for t, kind in kinds.items()} | english
        self._named = {_stem(token) for token in named}
        self._longest = max(map(len, self._words))
        self._own = {self._words[stems([token])].senses[0] for token in own}
        self._spellings = kinds.keys() | _english_spellings()
        self._known = set(stems(self._spellings))

    def read(self, text: str) -> list[Word]:
        """The words of a text. Some that can be of two kinds are told apart by their neighbours."""
        spelled = " ".join(self._spelled(tokens(text)))
        for pattern, replacement in self._rewrites:
            spelled = re.sub(pattern, replacement, spelled)
        words = list(self._looked_up(spelled.split()))
        for place in range(len(words)):
            words[place] = self._in_context(words[:place], words[place], words[place + 1 :])
        return words

    def _spelled(self, typed: list[str]) -> Iterator[str]:
        """The tokens, with typing errors and stray spaces mended."""
        previous = ""
        while typed:
            token, *typed = typed
            if not self._is_known(token) and typed and self._is_known(token + typed[0]):
                token += typed.pop(0)
            elif not self._is_known(token):
                token = self._corrected(token, previous) or self._parted(token) or token
            yield (previous := token)

    def _is_known(self, token: str) -> bool:
        return _stem(token) in self._known

    def _corrected(self, token: str, previous: str) -> str | None:
        """The one word that this is a slip for. After an article, that must be a name.

        Of words that are equally near, a negation goes first, and then a word of the goals.
        """
        after_article = self._alone(previous).kind == Kind.ARTICLE
        plurals = (f"{one}s" for one in self._spellings if len(one) > 3)
        ranks: dict[str, tuple[int, bool, bool]] = {}
        for one in (one for one in self._spellings.union(plurals) if _could_be_slip(token, one)):
            word = self._alone(one)
            if word.kind in NAMING or not (after_article or word.kind in _NEVER_GUESSED):
                is_own = word.senses[0] in self._own
                ranks[one] = OSA.distance(token, one), word.kind != Kind.NEGATION, not is_own
        best = sorted(one for one in ranks if ranks[one] == min(ranks.values()))
        return best[0] if len({self._alone(one).senses[0] for one in best}) == 1 else None

    def _parted(self, token: str) -> str | None:
        """Two words that have run together."""
        halves = ((token[:cut], token[cut:]) for cut in range(3, len(token) - 1))
        return next((" ".join(two) for two in halves if self._spellings.issuperset(two)), None)

    def _alone(self, token: str) -> Word:
        return next(self._looked_up([token]))

    def _looked_up(self, typed: list[str]) -> Iterator[Word]:
        """The longest entry that fits is taken each time. One that is spelled just as typed, such
        as "sliding", goes before one that only has the same stem."""
        while typed:
            starts = [typed[:size] for size in range(min(len(typed), self._longest), 0, -1)]
            found = ((start, key) for start in starts for key in (tuple(start), stems(start)))
            start, key = next((one for one in found if one[1] in self._words), (typed[:1], ()))
            word, last = self._words.get(key, _word(start[0], Kind.UNKNOWN)), start[-1]
            plural = word.kind in NAMING and last.endswith("s") and _stem(last) == _stem(last[:-1])
            yield dataclasses.replace(word, text=" ".join(start), is_plural=plural)
            typed = typed[len(start) :]

    def _in_context(self, before: list[Word], word: Word, after: list[Word]) -> Word:
        previous, is_named = before[-1].kind if before else None, _stem(word.text) in self._named
        as_noun = dataclasses.replace(word, kind=Kind.NOUN)
        if is_named and (word.kind in _GIVE_WAY or (word.text == "a" and not begins_name(after))):
            return as_noun
        if word.kind == Kind.VERB and is_named:  # "open the slide" has a noun
            ends_name = previous == Kind.NOUN and not begins_name(after)
            is_object = previous in (Kind.ARTICLE, Kind.ACTION, Kind.STATE)
            return as_noun if is_object or ends_name else word
        if word.kind == Kind.VERB and previous == Kind.ARTICLE:  # and so has "flip the switch"
            return dataclasses.replace(word, kind=Kind.GENERIC)
        if word.kind == Kind.NUMBER and word.text != "both" and previous != Kind.ALL:
            counts = previous != Kind.NOUN and begins_name(after)  # "drawer two" does not
            return word if counts else as_noun
        if word.text in ("on", "in") and begins_name(after) and previous != Kind.ARTICLE:
            return _particle_or_preposition(before, word)
        return word


def begins_name(words: list[Word]) -> bool:
    """Whether these words begin by naming something."""
    openers = Kind.ARTICLE, Kind.POINTER, Kind.THEM, Kind.ALL, Kind.NUMBER, Kind.UNKNOWN
    return bool(words) and words[0].kind in (*NAMING, *openers)


def tokens(text: str) -> list[str]:
    """A text's words in lower case, and the signs that matter. Names in camel case are parted."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", text))
    text = re.sub("[\u2018\u2019`]", "'", text.casefold().replace("_", " ").replace("\n", "."))
    for pattern, replacement in _CONTRACTIONS:
        text = re.sub(pattern, replacement, text)
    # Many scripts write their vowels as marks, which `\w` leaves out.
    marks = (sign for sign in set(text) if unicodedata.category(sign).startswith("M"))
    letter = "|".join([r"[^\W\d]", *marks])
    return re.findall(rf"(?<!\w)-\d+|\d+|[^\W\d](?:{letter})*|[,.;:!?&+>→()]", text)


def _particle_or_preposition(before: list[Word], word: Word) -> Word:
    """Tells "turn on the light" from "put the block on the pad". It could be either in "and on the
    left", which has neither a verb nor a thing before it."""
    preposition = f"{word.text}to"
    for earlier in reversed(before):
        if earlier.kind in (*NAMING, Kind.POINTER, Kind.THEM, Kind.UNKNOWN):
            return Word(word.text, Kind.PREPOSITION, (preposition,))
        if earlier.kind in (Kind.VERB, Kind.ACTION):
            return word
        if earlier.kind in (Kind.AND, Kind.COMMA, Kind.THEN):
            break
    return dataclasses.replace(word, senses=(word.text, preposition))


def _could_be_slip(typed: str, meant: str) -> bool:
    """A short word with another letter in it, or any word with another first letter, is more
    likely to be a different word."""
    is_english = typed.isascii() and typed.isalpha()
    if min(len(typed), len(meant)) < 3 or not is_english or typed[0] not in meant[:2]:
        return False
    if len(typed) == len(meant) == 3 and sorted(typed) != sorted(meant):
        return False
    return OSA.distance(typed, meant) <= 1 + (min(len(typed), len(meant)) >= _LONG_WORD)


def synonyms() -> dict[str, str]:
    """The usual sense of each English word, or pair of words, that has another word for its sense.
    Both are given as stems."""
    entries = ((" ".join(stems(word.text.split())), word) for word in _english()[1].values())
    return {text: w.senses[0] for text, w in entries if text != w.senses[0] and text.count(" ") < 2}


def small_words() -> set[str]:
    """The stems of the words, and pairs of words, that can be left out of a command without
    changing what it asks for, such as "please" and "the"."""
    entries = {stems(word.text.split()): word.kind for word in _english()[1].values()}
    phrases = [phrase for phrase, kind in entries.items() if kind in _SMALL]
    # The "could" of "could you" is one of them, but not the "up" of "pick up".
    weighty = {one for one, kind in entries.items() if kind not in (*_SMALL, Kind.QUESTION)}
    words = {stem for phrase in phrases for stem in phrase if (stem,) not in weighty}
    return words | {" ".join(p) for p in phrases if len(p) == 2 and not words.issuperset(p)}


@functools.lru_cache(maxsize=4096)
def _stem(token: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(token))


def stems(typed: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(_stem, typed))


def _word(text: str, kind: Kind, senses: Iterable[str] = ()) -> Word:
    return Word(text, kind, stems(senses or [text]))


@functools.cache
def _english() -> tuple[list[list[str]], dict[tuple[str, ...], Word]]:
    """The rewrites, and the words by their spellings and by their stems."""
    table = tomllib.loads(Path(__file__).with_name("english.toml").read_text("utf-8"))
    rows = [(kind, *row) for kind, rows in table["senses"].items() for row in rows]
    rows += [(kind, (), texts) for kind, texts in table["words"].items()]
    words = [_word(text, Kind(kind), senses) for kind, senses, texts in rows for text in texts]
    by_stem = {stems(word.text.split()): word for word in reversed(words)}
    return table["rewrites"], by_stem | {tuple(word.text.split()): word for word in words}


@functools.cache
def _english_spellings() -> set[str]:
    """Every word that english.toml has, in an entry or in a rewrite's pattern."""
    rewrites, words = _english()
    in_rewrites = re.findall(r"(?<!\\)\b[a-z]{2,}", " ".join(pattern for pattern, _ in rewrites))
    return {token for word in words.values() for token in word.text.split()}.union(in_rewrites)
