"""The protocols and reports of the papers."""
