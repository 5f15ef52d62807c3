"""Runs on disk: atomic, versioned and checksummed. Nothing is pickled."""
