"""The numerical engine of foldwise: arrays in, arrays out."""
