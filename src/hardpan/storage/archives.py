"""Versioned `.npz` archives: named arrays beside a JSON header, and never a pickle."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from hardpan.storage.atomic import replacing
from hardpan.storage.documents import Document, Format

Arrays = dict[str, NDArray[Any]]

_HEADER = "header"


def write_archive(
    path: Path,
    stored_as: Format,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    *,
    compress: bool = True,
) -> None:
    """Write an archive that `numpy.load` opens too. Equal content gives equal bytes, so files can be hashed."""
    if _HEADER in arrays:
        raise ValueError(f"'{_HEADER}' is reserved for the archive's own use")
    text = json.dumps(stored_as.stamp(header), allow_nan=False)
    members = {_HEADER: np.frombuffer(text.encode(), dtype=np.uint8), **arrays}
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in members.items():
            undated = zipfile.ZipInfo(f"{name}.npy")
            undated.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            with archive.open(undated, "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(path: Path, stored_as: Format) -> tuple[Document, Arrays]:
    """The header and the arrays. A migration finds the arrays under the document's key "arrays"."""
    stored_as.check_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            stored_as.check_size(sum(member.file_size for member in members), path)
            arrays = {member.filename.removesuffix(".npy"): _read_array(archive, member) for member in members}
        header = json.loads(arrays.pop(_HEADER).tobytes()) if _HEADER in arrays else None
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise stored_as.damaged(path, error) from error
    document = stored_as.accept({**header, "arrays": arrays} if isinstance(header, dict) else None, path)
    migrated: Arrays = document.pop("arrays")
    return document, migrated


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(info) as member:
        read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
        # numpy would allocate the declared shape before it finds that the data is not there.
        if math.prod(shape) * dtype.itemsize > info.file_size:
            raise ValueError(f"{info.filename} is shorter than its shape")
        member.seek(0)
        array: NDArray[Any] = npy.read_array(member, allow_pickle=False)
    return array
