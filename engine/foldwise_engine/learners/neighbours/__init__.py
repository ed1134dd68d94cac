"""Nearest neighbours: several exact searches that give the same bits, and the vote."""
