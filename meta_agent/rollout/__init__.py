"""Playing a simulator: the one loop, and the rules of a practice attempt. Nothing here learns."""
