"""The model `cards-v2`. It is frozen: stored policies depend on every value computed here."""
