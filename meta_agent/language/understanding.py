"""From a sentence to the goals that it asks for.

Every word of a command must be accounted for. A robot that does nothing and says why is less
trouble than one that guesses, so a sentence is refused whole if any of its clauses is in doubt.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NoReturn

from brigade_errors import InputError
from meta_agent.language.clauses import Clause, clauses_of, in_order
from meta_agent.language.meanings import Meaning, best
from meta_agent.language.words import NAMING, STATING, Kind, Vocabulary, Word, tokens
from wrappers.goals import Goal

LONGEST_SENTENCE = 500
"""In characters."""
_MOST_SUGGESTED = 4
_NO_COMMAND = {
    Kind.QUESTION: "that is a question or a condition, and not a command",
    Kind.NEGATION: "that says what not to do",
    Kind.CHOICE: "that leaves a choice open",
}
Resolved = dict[Clause, list[Meaning]]
"""The clauses that have been read so far, with their goals. A remark has none."""


class SentenceError(InputError):
    """A sentence that is not a clear command for these goals."""


def checked_sentence(sentence: object) -> str:
    if not isinstance(sentence, str):
        raise SentenceError(f"a sentence must be text, not a {type(sentence).__name__}")
    if len(sentence) > LONGEST_SENTENCE:
        raise SentenceError(f"a sentence may have at most {LONGEST_SENTENCE} characters")
    return sentence


class Interpreter:
    """Understands commands for these goals."""

    def __init__(self, goals: Sequence[Goal], scene_name: str) -> None:
        texts = [text for goal in goals for text in (goal.part.name, goal.part.body, *goal.say)]
        self._vocabulary = Vocabulary((goal.name for goal in goals), texts, scene_name)
        self._meanings = [Meaning(goal, self._vocabulary) for goal in goals]

    def understand(self, sentence: str) -> list[str]:
        """As `Policy.understand`."""
        if len(quoted := self._quoted(checked_sentence(sentence))) == 1:
            return quoted
        words = self._vocabulary.read(sentence)
        kinds = {word.kind for word in words}
        if "?" in tokens(sentence) and Kind.POLITE not in kinds:
            kinds.add(Kind.QUESTION)
        for kind in (kind for kind in _NO_COMMAND if kind in kinds):
            self._refuse(_NO_COMMAND[kind], words)
        resolved = self._resolve(clauses_of(words))
        if not any(resolved.values()):
            self._refuse("that asks for nothing", words)
        return [one.goal.name for clause in in_order(list(resolved)) for one in resolved[clause]]

    def _quoted(self, sentence: str) -> list[str]:
        """The goals that have just this as their name or as a sentence, in whatever language."""
        typed, goals = tokens(sentence.strip(" .!\n")), (one.goal for one in self._meanings)
        return [g.name for g in goals if typed in (tokens(t.strip(".!")) for t in (g.name, *g.say))]

    def _resolve(self, clauses: list[Clause]) -> Resolved:
        """Reads the clauses as they are written, since each may lean on those before it."""
        resolved: Resolved = {}
        state: list[Word] = []  # a fragment takes this over, as in "open the door and the drawer"
        for place, clause in enumerate(clauses):
            later = clauses[place + 1 :]
            if clause.is_remark:
                resolved[clause], state = [], []
                continue
            if Kind.EXCEPT in clause.links:
                group = next(reversed(resolved), clause)
                resolved[group] = self._without(clause, _last(resolved))
                continue
            state = state if clause.is_fragment else clause.of(STATING)
            if found := self._goals_of(clause, state, resolved, later):
                last = _last(resolved)
                if found == last and clause.is_fragment:
                    self._refuse(f'"{clause.text}" is not clear', clause.words)
                resolved[clause] = [] if found == last else found  # as in "and leave it open"
            elif later and not clause.of(STATING) and not later[0].is_remark:
                # It joins the next clause, as in "take the block and put it on the pad".
                later[0].words, later[0].links = clause.words + later[0].words, clause.links
            else:
                self._refuse(self._fault_of(clause), [*clause.words, *state])
        return resolved

    def _goals_of(
        self, clause: Clause, state: list[Word], earlier: Resolved, later: list[Clause]
    ) -> list[Meaning]:
        """A clause's goals, or none if it is in doubt.

        `state` has its own words for how a part should end up, or else those of the clause before.
        Failing that it tries a later clause's, as in "turn the light and the burner on".
        """
        options = self._options(clause, earlier)
        shares_verb = later and not later[0].has_verb and not state
        final_state = next(filter(None, (one.of(STATING) for one in later)), [])
        for stated in [state, final_state] if shares_verb else [state]:
            # A free body's goal has a place instead of a state.
            fitting = [one for one in options if one.part.is_free_body or one.fits(stated)]
            words = [*clause.words, *stated]
            if _is_about_several(clause, earlier):
                if found := _group(clause, words, fitting):
                    return found
                continue
            for lent in [[], *_lent(clause, earlier, later)]:
                described = [one for one in fitting if one.is_described_by([*words, *lent])]
                if len(found := best(described, [*words, *lent])) == 1:
                    return found
        return []

    def _options(self, clause: Clause, earlier: Resolved) -> list[Meaning]:
        """The goals that nothing in a clause speaks against."""
        options = [one for one in self._meanings if one.fits(clause.words)]
        # "Shut it" turns nothing off while there is something that it could close.
        usual = [Word(word.text, word.kind, word.senses[:1]) for word in clause.of(STATING)]
        options = [one for one in options if one.fits(usual)] or options
        # "Put the pad on the block" is no way to ask for the block to be moved.
        target = _after_preposition(clause)
        options = [o for o in options if not (o.part.is_free_body and o.is_named_in(target))]
        moved = [one.part for found in earlier.values() for one in found]
        if clause.of({Kind.OTHER}):
            return [one for one in options if moved and one.part not in moved]
        if clause.of({Kind.THEM}) and not clause.of(NAMING):
            meant = [one.part for one in _last(earlier)] if len(_last(earlier)) > 1 else moved
            by_part = [[one for one in options if one.part == p] for p in dict.fromkeys(meant)]
            return list(itertools.chain(*by_part)) if all(by_part) else []
        return options

    def _without(self, clause: Clause, group: list[Meaning]) -> list[Meaning]:
        """A group, less what the clause after its "except" names."""
        named = [one for one in group if one.fits(clause.words)]
        is_clear = len(named) == 1 or (named and _is_about_several(clause, {}))
        if not is_clear or named == group:
            self._refuse(f'"except {clause.text}" is not clear', clause.words)
        return [one for one in group if one not in named]

    def _fault_of(self, clause: Clause) -> str:
        if unknown := clause.of({Kind.UNKNOWN}):
            return f'the word "{unknown[0].text}" is in no goal'
        if any(one.fits(clause.words) for one in self._meanings):
            return f'"{clause.text}" could mean more than one thing'
        return f'there is no goal for "{clause.text}"'

    def _refuse(self, reason: str, words: Sequence[Word]) -> NoReturn:
        """Names the goals that share the most words with these. Nouns count double."""

        def shared(meaning: Meaning) -> int:
            known = (word for word in words if meaning.senses.intersection(word.senses))
            return sum((word.kind in STATING) + 2 * (word.kind in NAMING) for word in known)

        most = max(map(shared, self._meanings))
        names = [one.goal.name for one in self._meanings if shared(one) == most]
        listed = ", ".join(names[:_MOST_SUGGESTED])
        if len(names) > _MOST_SUGGESTED:
            listed += f" and {len(names) - _MOST_SUGGESTED} more"
        raise SentenceError(f"{reason}; {'nearest' if most else 'it can do'}: {listed}")


def _last(resolved: Resolved) -> list[Meaning]:
    return next(reversed(resolved.values()), [])


def _is_about_several(clause: Clause, earlier: Resolved) -> bool:
    if clause.of({Kind.ALL, Kind.NUMBER, Kind.THEM}):
        return True
    # In "the front left and right burners", the plural is for both clauses together.
    shares_noun = earlier and next(reversed(earlier)).lacks_noun and not clause.has_verb
    return any(word.is_plural for word in clause.words) and not shares_noun


def _group(clause: Clause, words: list[Word], options: list[Meaning]) -> list[Meaning]:
    """One goal on each part that the words fit, or none if that is in doubt."""
    if not any(word.kind in NAMING | STATING for word in words):
        return []
    options = [one for one in options if not one.part.is_free_body or one.is_named_in(words)]
    # In "all the doors" the generic noun matters.
    options = [one for one in options if one.fits(words, {Kind.GENERIC})] or options
    parts = dict.fromkeys(one.part for one in options)
    found = [one for part in parts for one in best([o for o in options if o.part == part], words)]
    counts = {int(word.senses[0]) for word in clause.of({Kind.NUMBER})}
    # In "both the front left and the back right", the next clause makes up the number.
    is_counted_right = counts <= {len(found)} or (len(found) == 1 and clause.lacks_noun)
    return found if len(found) == len(parts) and is_counted_right else []


def _lent(clause: Clause, earlier: Resolved, later: list[Clause]) -> Iterator[list[Word]]:
    """The names that a clause may take from its neighbours, the likeliest first."""
    names_nothing = not clause.of(NAMING)
    if names_nothing or clause.of({Kind.POINTER}) or not clause.has_verb:
        for other, found in reversed(earlier.items()):
            yield [*other.of(NAMING), *(word for one in found for word in one.names)]
    if later and (names_nothing or (clause.lacks_noun and not later[0].has_verb)):
        yield later[0].of(NAMING)


def _after_preposition(clause: Clause) -> list[Word]:
    """The words after a clause's last preposition, if it names something before that."""
    for place, word in reversed(list(enumerate(clause.words))):
        if word.kind == Kind.PREPOSITION and any(w.kind in NAMING for w in clause.words[:place]):
            return clause.words[place:]
    return []
