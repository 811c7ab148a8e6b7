"""`fit` on one device or many, and carrying a model over to the next day."""
