"""What an agent is, and how one is asked."""
