"""Settings, their checks, presets and settings files. Nothing here is slow to import."""
