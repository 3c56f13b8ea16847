"""Event detection, in a finished table and live."""
