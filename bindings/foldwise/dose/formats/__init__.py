"""File formats. Each reader yields an `Entry` for every curve that a file holds."""
