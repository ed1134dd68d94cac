"""A model's two files. Neither can hold code, and both are checked in full when read."""

import hashlib
import io
import json
import zipfile
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from foldwise.errors import InputError
from foldwise.models.description import describe_model
from foldwise.models.layout import Arrays, Damaged, require
from foldwise.models.model import Model
from foldwise.tables import Schema

FORMAT_VERSION = 1
HEADER, ARRAYS = "model.json", "model.npz"


class _Versioned(msgspec.Struct):
    format_version: int


class _Header(_Versioned):
    """What is read back. The file's other entries are for people."""

    kind: str
    converged: bool
    schema: Schema
    arrays_sha256: str


def to_files(model: Model) -> dict[str, str | bytes]:
    """The contents of a model's files, by name."""
    file, arrays = io.BytesIO(), dict[str, Any](model.arrays)
    np.savez(file, **arrays)
    digest = hashlib.sha256(file.getvalue()).hexdigest()
    header = _Header(FORMAT_VERSION, model.kind, model.converged, model.schema, digest)
    entries = msgspec.to_builtins(header) | {"foldwise_version": version("foldwise")}
    text = json.dumps(entries | describe_model(model), indent=2)
    return {HEADER: text + "\n", ARRAYS: file.getvalue()}


def _read_arrays(data: bytes) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            require(sum(each.file_size for each in members) <= len(data), "it is compressed")
            arrays = {
                each.filename: np.lib.format.read_array(archive.open(each), allow_pickle=False)
                for each in members
            }
    except Exception as error:  # The two parsers raise a dozen types between them.
        raise Damaged(f"{ARRAYS} cannot be read ({error})") from error
    return {
        name.removesuffix(".npy"): array.astype(array.dtype.newbyteorder("="), order="C")
        for name, array in arrays.items()
    }


def load_model(folder: str | PathLike[str]) -> Model:
    """Read the model that a study saved.

    Parameters
    ----------
    folder : path
        The study's output folder, or any that holds its `model.json` and `model.npz`.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If a file is missing or damaged, or was written in a later format.
    """
    try:
        text, data = ((Path(folder) / name).read_bytes() for name in (HEADER, ARRAYS))
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Give the folder that a study wrote, "
            f"with its {HEADER} and {ARRAYS}."
        ) from error
    try:
        found = msgspec.json.decode(text, type=_Versioned).format_version
        if found > FORMAT_VERSION:
            raise InputError(
                f"The model in {folder} has format {found}, and this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade foldwise."
            )
        require(found >= 1, "its format is unknown")
        header = msgspec.json.decode(text, type=_Header)
        is_own = hashlib.sha256(data).hexdigest() == header.arrays_sha256
        require(is_own, f"{ARRAYS} is not the file that was saved with {HEADER}")
        return Model(header.kind, header.schema, _read_arrays(data), header.converged)
    except (Damaged, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"The model in {folder} is damaged: {error}. Copy it again, or repeat the study."
        ) from error
