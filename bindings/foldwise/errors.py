"""The error that foldwise raises for input it cannot use."""


class InputError(ValueError):
    """Input that foldwise cannot use. The message names the input, the cause and the way out."""
