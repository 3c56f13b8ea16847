"""The pose table, the people file and the target file."""
