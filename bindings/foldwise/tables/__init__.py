"""Tables as people have them, read into arrays for the engine."""
