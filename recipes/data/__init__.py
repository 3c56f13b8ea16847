"""Photos and labels to one packed dataset."""
