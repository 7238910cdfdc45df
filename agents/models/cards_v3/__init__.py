"""The model `cards-v3`: `cards-v2`, for any scoring and with no provable blunder. It is frozen."""
