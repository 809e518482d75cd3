"""Work that gets nowhere: hangs, blocked event loops, and the kills that follow them."""
