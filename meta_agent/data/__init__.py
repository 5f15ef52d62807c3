"""Recordings in and datasets out: reading, preparing, generating and teleoperation."""
