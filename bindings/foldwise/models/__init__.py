"""A study's final model, frozen: saved as arrays and JSON, and applied to new rows."""

from foldwise.models.model import Model
from foldwise.models.storage import load_model

__all__ = ["Model", "load_model"]
