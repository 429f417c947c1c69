"""The forms that images come in. Each module turns one into a `Source`."""
