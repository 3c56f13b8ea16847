"""Tables: the parser, the pose table and its metadata."""
