"""The page at `/`: static files, and the data that they draw."""
