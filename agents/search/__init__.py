"""Players that search on top of another: `montecarlo` and `champion`."""
