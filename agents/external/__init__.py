"""The line protocol: our agents in other programs' games, and their bots at our tables."""
