"""Run identity, run folders, and the SQLite database that is folded from them."""
