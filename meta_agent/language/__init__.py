"""Commands in English: a text becomes words, the words clauses, and each clause goals."""
