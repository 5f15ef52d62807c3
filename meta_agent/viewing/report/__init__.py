"""A report on some runs: a page to read, with figures and tables for a paper beside it."""
