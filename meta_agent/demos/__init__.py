"""Where demonstrations come from: the scripted teacher, and users' recordings."""
