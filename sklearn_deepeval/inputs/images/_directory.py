"""Finding the images in a directory, and their classes."""

import mimetypes
import os
import warnings
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ._decoding import get_image_extensions

_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test"}
_OTHER_IMAGE_EXTENSIONS = {".arw", ".cr2", ".cr3", ".dcm", ".dng", ".jxl", ".nef", ".nii", ".raf"}


def load_image_folder(folder: str | os.PathLike[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The paths and labels of a directory that holds a subdirectory of images for each class.

    Images are files that Pillow can decode, at any depth within a class's directory. A warning
    counts the images that are skipped. Other files, and names that start with a dot, are ignored.

    Parameters
    ----------
    folder : str or path

    Returns
    -------
    X : ndarray of str, of shape (n_images,)
        Absolute paths, in sorted order.
    y : ndarray of str, of shape (n_images,)
        The name of each image's class directory.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in "ants/1.JPG", "bees/2.png":
    ...         Path(folder, name).parent.mkdir()
    ...         Path(folder, name).touch()
    ...     load_image_folder(folder)[1].tolist()
    ['ants', 'bees']
    """
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a directory. Pass one with one for each class.")
    files, skipped = _list_files(root)
    parts, extensions = [], get_image_extensions()
    for path in files:
        relative, is_decodable = path.relative_to(root).parts, _is_decodable(path, extensions)
        if is_decodable and len(relative) > 1:
            parts.append(relative)
        elif is_decodable or _is_image_type(path):
            skipped.append(path)
    if not parts:
        raise ValueError(
            f"No directory within {root} holds an image that can be decoded. Put each class's "
            "images in a directory of its own, named after the class."
        )
    labels = {relative[0] for relative in parts}
    is_split = {label.lower() for label in labels} <= _SPLIT_NAMES
    if all(len(relative) > 2 for relative in parts) and (is_split or len(labels) == 1):
        raise ValueError(
            f"{root} holds {sorted(labels)}, whose own directories look like the classes. Pass one "
            f"of those, as in load_image_folder({str(root / min(labels))!r})."
        )
    if skipped:
        warnings.warn(
            f"Skipped {len(skipped)} images or links, such as {min(skipped)}. They cannot be "
            "decoded, are in no class's directory, or link to a directory that is read already. "
            "For HEIC files, call pillow_heif.register_heif_opener() first.",
            stacklevel=2,
        )
    parts.sort()
    paths = np.array([str(root.joinpath(*relative)) for relative in parts], dtype=object)
    return paths, np.array([relative[0] for relative in parts])


def _list_files(root: Path) -> tuple[list[Path], list[Path]]:
    """Return the visible files below `root`, and the links to directories that were not followed.

    Each directory is visited once, and by its real path if that lies within `root`.
    """
    files, repeated, pending, visited = [], [], deque([root]), set()
    while pending:
        directory = pending.popleft()
        target = directory.resolve()
        if target in visited or target in root.resolve().parents:
            repeated.append(directory)
            continue
        visited.add(target)
        try:
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            raise type(error)(f"{directory} cannot be listed: {error}") from error
        for entry in (x for x in entries if not x.name.startswith((".", "__MACOSX"))):
            if not entry.is_dir():
                files.append(Path(entry))
            else:  # Links come last.
                (pending.append if entry.is_symlink() else pending.appendleft)(Path(entry))
    return files, repeated


def _is_decodable(path: Path, extensions: dict[str, str]) -> bool:
    """The extension decides, unless it names no known file type: then the file's header does."""
    if path.suffix.lower() in extensions or mimetypes.guess_type(path)[0]:
        return path.suffix.lower() in extensions
    with suppress(Exception):  # Pillow's decoders raise many types.
        if path.is_file():
            with Image.open(path) as image:
                return image.format in extensions.values()
    return False


def _is_image_type(path: Path) -> bool:
    media_type = mimetypes.guess_type(path)[0] or ""
    return media_type.startswith("image/") or path.suffix.lower() in _OTHER_IMAGE_EXTENSIONS
