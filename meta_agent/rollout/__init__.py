"""Playing the kitchen for experience, one attempt at one goal at a time. Nothing here learns."""
