"""The kinds of feature, one to a file, and the base that they share."""
