"""From recipes to objects. Finding and reading recipes imports no torch."""
