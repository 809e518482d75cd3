"""Each source turns one signal from the outside world into facts, and fails alone."""
