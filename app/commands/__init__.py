"""The commands of `resight`. `main.py` lists them."""
