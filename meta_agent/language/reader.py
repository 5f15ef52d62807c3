"""How a student reads a sentence: by a learned linear classifier over its words."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from brigade_errors import argument
from meta_agent.language.understanding import SentenceError, checked_sentence
from meta_agent.language.words import small_words, stems, synonyms

LEAST_LEAD = math.log(2)
"""A sentence is clear if its likeliest goal is twice as likely as any other."""
_PENALTY = 0.01
"""The weight on the squares of the classifier's weights."""


@dataclass(frozen=True)
class Reader:
    """Tells which of some goals a sentence asks for."""

    goals: Sequence[str]
    senses: Mapping[str, str]
    """What each word that it knows means, by its stem. An entry may also be two words. Those that
    it passes over mean nothing."""
    terms: Sequence[str]
    """Those that `terms_of` found in the sentences that it learned from."""
    weights: np.ndarray
    """(terms, goals)."""

    def read(self, sentence: str) -> int:
        """The number of the goal."""
        found = terms_of(checked_sentence(sentence), self.senses)
        scores = self.weights[[term in found for term in self.terms]].sum(axis=0)
        near = np.flatnonzero(scores > scores.max() - LEAST_LEAD).tolist()
        if len(near) > 1 or not found:
            names = ", ".join(self.goals[number] for number in near)
            raise SentenceError(f'"{sentence}" does not clearly ask for one of {names}')
        return int(near[0])

    @classmethod
    def fit(cls, phrasings: Mapping[str, Sequence[str]]) -> "Reader":
        """Learns from each goal's sentences, by logistic regression."""
        sentences = list(itertools.chain(*phrasings.values()))
        asked = np.eye(len(phrasings)).repeat(list(map(len, phrasings.values())), axis=0)
        senses = {stem: stem for text in sentences for stem in _stems_in(text)} | synonyms()
        found = [terms_of(text, senses) for text in sentences]
        terms = sorted(set().union(*found))
        present = np.array([[term in one for term in terms] for one in found], float)
        shape = len(terms), len(phrasings)

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds = scipy.special.log_softmax(present @ flat.reshape(shape), axis=1)
            loss = _PENALTY * flat @ flat - (asked * log_odds).sum()
            return loss, 2 * _PENALTY * flat + (present.T @ (np.exp(log_odds) - asked)).ravel()

        start = np.zeros(math.prod(shape))
        best = scipy.optimize.minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True)
        known = dict.fromkeys(sorted(small_words()), "")
        known |= {words: sense for words, sense in senses.items() if sense in terms}
        reader = cls(list(phrasings), known, terms, best.x.reshape(shape).astype(np.float32))
        try:
            for sentence in sentences:
                reader.read(sentence)
        except SentenceError as error:
            way_out = f"give them other sentences to `say`, or leave one out of {argument('goals')}"
            raise SentenceError(f"{error}; {way_out}") from None
        return reader


def terms_of(sentence: str, senses: Mapping[str, str]) -> set[str]:
    """The words of a sentence, their senses, and the pairs of senses that stand side by side.

    The pairs tell "red on green" from "green on red". It refuses an unknown word, which might be
    "not", or might name another thing.
    """
    rest, terms, meant = list(_stems_in(sentence)), set(), []
    while rest:
        length = 2 if " ".join(rest[:2]) in senses else 1
        words, rest = " ".join(rest[:length]), rest[length:]
        if words not in senses:
            raise SentenceError(f'"{sentence}" has a word that the student does not know: {words}')
        if senses[words]:
            terms.add(words)
            meant.append(senses[words])
    return terms.union(meant, map("+".join, itertools.pairwise(meant)))


def _stems_in(sentence: str) -> tuple[str, ...]:
    return stems(re.findall(r"[^\W_]+", sentence.casefold()))
