"""Training recipes, and carrying a model over to the next day."""
