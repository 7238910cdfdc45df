"""The model `cards-v1`. It is frozen: stored policies depend on every value computed here."""
