"""Nearest neighbours: three exact searches that give the same bits, and the vote."""
