"""The kinds of label, one to a file, and the base that they share."""
