"""Render heads with exact poses from the VALID avatars, for the pitches that photos lack."""
