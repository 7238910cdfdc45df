"""Trained players: their features, network and files."""
