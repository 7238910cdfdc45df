"""What a seat cannot see: its view of a round, the deals that fit it, and how those play out."""
