"""Learning from frozen recordings, and judging policies by them."""
