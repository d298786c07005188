"""The tables of scripts/bench. Each is a function that yields its titles and then its rows."""
