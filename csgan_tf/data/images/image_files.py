"""A folder or zip of image files, or one image file, as a source."""

import collections
import contextlib
import functools
import os
import threading
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csgan_tf.data import levels
from csgan_tf.data.decoding import IMAGE_SUFFIXES, TIFF_SUFFIXES, open_frames
from csgan_tf.data.images.encoded import EncodedPictures, file_digest
from csgan_tf.data.images.pictures import Source
from csgan_tf.data.images.splits import split_named
from csgan_tf.data.names import is_hidden, natural
from csgan_tf.data.reading import notice, reading, reading_picture
from csgan_tf.errors import InputError

# Pictures in these formats are left out aloud. Other files are strays.
_OTHER_IMAGE_SUFFIXES = (".gif", ".webp", ".heic", ".avif", ".jp2", ".dcm", ".exr")
_OPEN_STACKS = 16  # Opening a stack reads the description of every page.
# Of each stack's pictures, by the file's own digest, since each split opens its source again.
_page_digests: dict[int, list[int]] = {}


class _File(NamedTuple):
    path: str  # On disk, or within the archive.
    folders: tuple[str, ...]  # From the source down.
    archive: zipfile.ZipFile | None = None


def open_image_files(path: Path, pixel_range: levels.Range | None) -> Source:
    with reading(path):
        files = _list_images(path)
        digests = _digests(files)
    lock = threading.Lock()

    def frames(file: _File) -> Sequence[np.ndarray]:
        if file.archive is None:
            return open_frames(Path(file.path), file.path)
        label = f"{file.archive.filename}/{file.path}"
        with reading_picture(label), lock:
            data = file.archive.read(file.path)
        return open_frames(data, label)

    stack = functools.lru_cache(_OPEN_STACKS)(frames)
    places: list[tuple[_File, int | None]] = []
    hashes: list[int] = []
    for file, digest in zip(files, digests.tolist(), strict=True):
        if file.path.lower().endswith(TIFF_SUFFIXES) and digest not in _page_digests:
            pages = stack(file) if len(stack(file)) > 1 else ()
            _page_digests[digest] = [file_digest(p.nbytes, zlib.crc32(p.tobytes())) for p in pages]
        own = _page_digests.get(digest)
        places += [(file, page) for page in range(len(own))] if own else [(file, None)]
        hashes += own or [digest]

    def decode(index: int) -> np.ndarray:
        file, page = places[index]
        return frames(file)[0] if page is None else stack(file)[page]

    files = [file for file, _ in places]
    splits = _splits(path, files)
    pictures = EncodedPictures(str(path), decode, np.array(hashes, np.uint64), pixel_range)
    return Source(pictures, splits, *_classes(path, files, splits))


def _list_images(path: Path) -> list[_File]:
    if path.is_dir():
        found = list(_walk(path, (), ()))
    else:
        found = (
            list(_members(path, ())) if path.suffix.lower() == ".zip" else [_File(str(path), ())]
        )
    files = [file for file in found if file.path.lower().endswith(IMAGE_SUFFIXES)]
    if not files:
        hint = f", such as {found[0].path} if that holds them" if found else ""
        raise InputError(
            f"{path} holds no PNG, JPEG, TIFF, BMP or PPM images. "
            f"Give --data a folder of images, a zip or an array file{hint}."
        )
    if others := [file.path for file in found if file.path.lower().endswith(_OTHER_IMAGE_SUFFIXES)]:
        notice(
            f"Left out {len(others)} pictures such as {others[0]}. Save them as PNG to use them.",
            leaves_out=True,
        )
    return sorted(files, key=lambda file: (*map(natural, file.folders), ("",), natural(file.path)))


def _walk(folder: Path, folders: tuple[str, ...], above: tuple[Path, ...]) -> Iterator[_File]:
    real = folder.resolve()
    if real in above:  # A link back up the tree.
        return
    with os.scandir(folder) as listing:
        entries = {entry.name: entry.is_dir() for entry in listing if not is_hidden(entry.name)}
    for name, is_folder in entries.items():
        if is_folder:
            yield from _walk(folder / name, (*folders, name), (*above, real))
        # A zip that lies beside its own unpacked folder would give every picture twice.
        elif name.lower().endswith(".zip") and split_named(name) and name[:-4] not in entries:
            yield from _members(folder / name, (*folders, name))
        else:
            yield _File(f"{folder}/{name}", folders)


def _members(path: Path, folders: tuple[str, ...]) -> Iterator[_File]:
    with reading(path):
        archive = zipfile.ZipFile(path)
    for member in archive.infolist():
        name = member.filename
        # macOS and Linux write UTF-8 without the flag that says so, and zipfile then reads CP437.
        with contextlib.suppress(UnicodeError):
            name = name if member.flag_bits & 0x800 else name.encode("cp437").decode()
        parts = [part for part in name.replace("\\", "/").split("/") if part != "."]
        if parts[-1] and not any(map(is_hidden, parts)):
            yield _File(member.filename, (*folders, *parts[:-1]), archive)


def _digests(files: list[_File]) -> np.ndarray:
    loose = tuple(file.path for file in files if file.archive is None)
    states = (Path(name).stat() for name in loose)
    stamp = hash(tuple(hash((s.st_ino, s.st_size, s.st_ctime_ns)) for s in states))
    on_disk = iter(_loose_digests(loose, stamp))

    def digest(file: _File) -> int:
        if file.archive is None:
            return next(on_disk)
        member = file.archive.getinfo(file.path)
        return file_digest(member.file_size, member.CRC)

    return np.fromiter(map(digest, files), np.uint64)


@functools.lru_cache(maxsize=2)
def _loose_digests(names: tuple[str, ...], stamp: int) -> np.ndarray:
    """Cached so that opening three splits reads the files once. `stamp` changes when they do."""
    contents = (Path(name).read_bytes() for name in names)
    return np.fromiter((file_digest(len(data), zlib.crc32(data)) for data in contents), np.uint64)


def _splits(path: Path, files: list[_File]) -> dict[str, np.ndarray]:
    own = split_named(path.absolute().name)
    members = collections.defaultdict(list)
    for index, file in enumerate(files):
        members[next(filter(None, map(split_named, file.folders)), own)].append(index)
    if loose := members.pop(None, None):
        if "train" in members:
            notice(
                f"{path}: {len(loose)} images outside the split folders are in no split.",
                leaves_out=True,
            )
        elif members:
            members["train"] = loose
    return {name: np.array(indices) for name, indices in members.items() if name}


def _classes(
    path: Path, files: list[_File], splits: dict[str, np.ndarray]
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """A picture's class is its first folder that is neither a split nor common to all."""
    used = np.concatenate(list(splits.values())) if splits else np.arange(len(files))
    trails = {
        index: tuple(name for name in files[index].folders if not split_named(name))
        for index in used.tolist()
    }
    distinct = set(trails.values())
    depth = 0
    while len({trail[depth : depth + 1] for trail in distinct}) == 1 and all(
        len(trail) > depth for trail in distinct
    ):
        depth += 1
    classes = {index: "".join(trail[depth : depth + 1]) for index, trail in trails.items()}
    # Folders that differ only between the splits are not classes.
    if len({classes[index] for index in splits.get("train", used).tolist()}) < 2:
        return None, ()
    names = sorted(set(classes.values()), key=natural)
    if "" in names:
        notice(
            f"{path}: some images are outside the sub-folders, so those are not read as classes.",
            leaves_out=True,
        )
        return None, ()
    numbers = {name: number for number, name in enumerate(names)}
    labels = [numbers.get(classes.get(index, ""), -1) for index in range(len(files))]
    return np.array(labels, np.int32), tuple(names)
