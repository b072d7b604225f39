"""Results to files, a chunk at a time. Each appears whole or not at all."""

import contextlib
import csv
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from csgan_tf import atomic
from csgan_tf.data import levels
from csgan_tf.data.arrays.files import split_spec
from csgan_tf.data.decoding import TIFF_SUFFIXES
from csgan_tf.data.names import is_hidden
from csgan_tf.data.reading import shape_text
from csgan_tf.errors import InputError

Chunks = Iterable[dict[str, np.ndarray]]
_MAX_MAT_BYTES = 2**31 - 2**10  # MATLAB's limit for a variable in a version 5 file.
# Inside a folder of PNGs, or beside a file that has room only for the images.
_STD_FOLDER, _INVALID_LIST = "std", "invalid.txt"
WHITE_STD = 0.25


def check_output(path: str | Path, inputs: Iterable[str], overwrite: bool = False) -> None:
    """Refuses an output that exists, and even with `overwrite` one that would replace an input."""
    target = Path(path)
    replaced = _contents(target) if target.is_dir() else [target] * target.exists()
    replaced += [each for each in _files_beside(target) if each.exists()]
    for spec in filter(None, inputs) if replaced else ():
        source, _ = split_spec(spec)
        if source.exists() and any(
            each.exists() and source.samefile(each) for each in {target, *replaced}
        ):
            raise InputError(f"--output={path} is the input {spec}. Choose another --output.")
    if target.is_dir() and not target.suffix:
        _check_folder(target)
    if replaced and not overwrite:
        taken = path if target.exists() else replaced[0]
        raise InputError(
            f"{taken} exists. Choose another --output, or replace it with --overwrite."
        )


def _files_beside(path: Path) -> list[Path]:
    """Where `std` and the list of invalid images go, if the file cannot hold them."""
    if path.suffix.lower() not in _ONE_ARRAY_WRITERS:
        return []
    return [path.with_stem(f"{path.stem}.std"), path.with_name(f"{path.name}.{_INVALID_LIST}")]


def _contents(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not is_hidden(entry.name)]


def _check_folder(folder: Path) -> None:
    """Nothing but the pictures of an earlier command is ever removed."""
    for entry in _contents(folder):
        if entry.name == _STD_FOLDER and entry.is_dir() and not entry.is_symlink():
            _check_folder(entry)
        elif not (entry.is_file() and re.fullmatch(r"\d{5,}\.png|invalid\.txt", entry.name)):
            raise InputError(f"--output={folder} holds {entry.name}. Give a new or empty folder.")


def write_reconstructions(path: str | Path, count: int, chunks: Chunks) -> None:
    """Writes `count` rows of `images` `[k, H, W, C]` and of the other arrays in each chunk.

    .npz and .mat hold every array. .npy and a TIFF of float pages hold the images, with `std` in a
    second such file. A path with no suffix becomes a folder of numbered PNGs, with those of `std`
    in a folder inside. Where `valid` has no place, a text file lists the invalid images.
    """
    suffix = _checked_suffix(path, (".npy", ".npz", ".mat", *TIFF_SUFFIXES, ""))
    if suffix in (".npz", ".mat"):
        with atomic.staged(path) as staging:
            _WRITERS[suffix](staging, count, _stackable(count, chunks))
        return
    invalid: list[int] = []
    chunks = _noting_invalid(chunks, invalid)
    if suffix:
        std_file, listing = _files_beside(Path(path))
        with atomic.staged(path) as staging:
            paths = {"images": staging, "std": staging.with_name(f"std-{staging.name}")}
            _ONE_ARRAY_WRITERS[suffix](paths.__getitem__, count, _stackable(count, chunks))
            for each in paths.values():  # The wait comes before anything old is touched.
                atomic.flush(each)
            std_file.unlink(missing_ok=True)
            listing.unlink(missing_ok=True)
            if paths["std"].exists():
                shutil.move(paths["std"], std_file)
            _write_lines(listing, [str(index) for index in invalid])
        return
    earlier = _contents(Path(path)) if Path(path).is_dir() else []
    with atomic.staged(path, earlier) as staging:
        _write_pngs(staging, count, chunks)
        _write_lines(staging / _INVALID_LIST, [_png_name(index, count) for index in invalid])


def _noting_invalid(chunks: Chunks, invalid: list[int]) -> Chunks:
    """Only the images and `std`. A picture with one invalid block is invalid."""
    start = 0
    for chunk in chunks:
        count = len(chunk["images"])
        if "valid" in chunk:
            invalid += (start + np.flatnonzero(~chunk["valid"].reshape(count, -1).all(1))).tolist()
        start += count
        yield {name: chunk[name] for name in ("images", "std") if name in chunk}


def _write_lines(path: Path, lines: list[str]) -> None:
    if lines:
        with atomic.staged(path) as staging:
            staging.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_rows(
    path: str | Path, count: int, chunks: Iterable[np.ndarray], name: str = "measurements"
) -> None:
    """Writes one array of `count` rows of any shape. CSV flattens each row."""
    suffix = _checked_suffix(path, tuple(_WRITERS))
    with atomic.staged(path) as staging:
        _WRITERS[suffix](staging, count, _stackable(count, ({name: rows} for rows in chunks)))


def write_classes(path: str | Path, class_names: Sequence[str], chunks: Chunks) -> None:
    """Writes a CSV of the likeliest class, the `probabilities` `[k, classes]` and `valid`."""
    _checked_suffix(path, (".csv",))
    names = [_as_text(str(name)) for name in class_names]
    with atomic.staged(path) as staging, staging.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["label", *names, "valid"])
        for chunk in chunks:
            for row, valid in zip(chunk["probabilities"], chunk["valid"], strict=True):
                label = names[row.argmax()] if np.isfinite(row).all() else ""
                writer.writerow([label, *(f"{value:.7g}" for value in row), int(valid)])


def _as_text(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", name)
    return f"'{name}" if re.match(r"\s*[-+=@]|[\t\r]", name) and not is_number else name


def _checked_suffix(path: str | Path, suffixes: tuple[str, ...]) -> str:
    target = Path(path)
    suffix = target.suffix.lower()
    if suffix not in suffixes:
        choices = ", ".join(choice or "or none for a folder of PNGs" for choice in suffixes)
        raise InputError(f"--output={path} needs another suffix. Use {choices}.")
    if suffix and target.is_dir():
        raise InputError(f"--output={path} is a folder. Give the name of a file.")
    if not suffix and target.is_dir():
        _check_folder(target)
    elif not suffix and target.exists():
        raise InputError(f"--output={path} is a file. Give a new or empty folder.")
    if blocker := next((parent for parent in target.parents if parent.is_file()), None):
        raise InputError(f"--output={path} lies under the file {blocker}. Choose another folder.")
    return suffix


def _stackable(count: int, chunks: Chunks) -> Iterator[dict[str, np.ndarray]]:
    """The chunks, checked to make arrays of `count` rows in the first chunk's shapes and types."""
    first: dict[str, np.ndarray] = {}
    written = 0
    for chunk in chunks:
        first = first or {name: np.asarray(values)[:0].copy() for name, values in chunk.items()}
        arrays = {name: np.ascontiguousarray(chunk[name], first[name].dtype) for name in first}
        for name, values in arrays.items():
            if values.shape[1:] != first[name].shape[1:]:
                raise InputError(
                    f"The {name} differ in size ({shape_text(first[name].shape[1:])} and "
                    f"{shape_text(values.shape[1:])}), so one array cannot hold them. "
                    "Process one size at a time."
                )
        written += len(next(iter(arrays.values())))
        yield arrays
    if written != count or not first:
        raise ValueError(f"Expected {count} rows to write, but got {written}.")


def _write_npy_files(path_of: Callable[[str], Path], count: int, chunks: Chunks) -> list[str]:
    """Appends each array to its own .npy file, and returns their names."""
    files: dict[str, IO[bytes]] = {}
    with contextlib.ExitStack() as stack:
        for chunk in chunks:
            for name, values in chunk.items():
                if name not in files:
                    files[name] = stack.enter_context(path_of(name).open("wb"))
                    header = np.lib.format.header_data_from_array_1_0(values)
                    header["shape"] = (int(count), *values.shape[1:])
                    np.lib.format.write_array_header_1_0(files[name], header)
                files[name].write(values.tobytes())
    return list(files)


def _write_npy(path: Path, count: int, chunks: Chunks) -> None:
    _write_npy_files(lambda _: path, count, chunks)


def _write_npz(path: Path, count: int, chunks: Chunks) -> None:
    # A zip takes one member at a time, so the arrays wait beside it in the staging folder.
    def spool(name: str) -> Path:
        return path.with_name(f"{name}.npy")

    names = _write_npy_files(spool, count, chunks)
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.write(spool(name), spool(name).name)
            spool(name).unlink()


def _write_mat(path: Path, count: int, chunks: Chunks) -> None:
    import scipy.io

    arrays: dict[str, np.ndarray] = {}
    start = 0
    for chunk in chunks:
        for name, values in chunk.items():
            if name not in arrays:
                if (size := count * values[:1].nbytes) > _MAX_MAT_BYTES:
                    raise InputError(
                        f"The {name} need {size / 2**30:.1f} GB, past the 2 GB that a .mat file "
                        "holds. Give --output a .npy or .npz file."
                    )
                arrays[name] = np.empty((count, *values.shape[1:]), values.dtype)
            arrays[name][start : start + len(values)] = values
        start += len(values)
    scipy.io.savemat(path, arrays, appendmat=False, oned_as="column")


def _write_hdf5(path: Path, count: int, chunks: Chunks) -> None:
    import h5py

    start = 0
    with h5py.File(path, "w") as file:
        for chunk in chunks:
            for name, values in chunk.items():
                dataset = file.require_dataset(name, (count, *values.shape[1:]), values.dtype)
                dataset[start : start + len(values)] = values
            start += len(values)


def _write_csv(path: Path, count: int, chunks: Chunks) -> None:
    with path.open("w", encoding="utf-8") as file:
        for chunk in chunks:
            (values,) = chunk.values()
            # NumPy prints the fewest digits that read back as the same number.
            for row in values:
                file.write(",".join(map(str, np.ravel(row))) + "\n")


def _write_tiff_files(path_of: Callable[[str], Path], count: int, chunks: Chunks) -> None:
    """Appends each array's pictures to its own TIFF."""
    import tifffile

    files: dict[str, tifffile.TiffWriter] = {}
    with contextlib.ExitStack() as stack:
        for chunk in chunks:
            for name, pictures in chunk.items():
                pages, channels = pictures.astype(np.float32), pictures.shape[-1]
                if channels not in (1, 3):
                    raise InputError(
                        f"A TIFF cannot show {channels} channels. Give --output a .npy file."
                    )
                if name not in files:
                    is_big = count * (pages[:1].nbytes + 2**10) >= 2**32
                    writer = tifffile.TiffWriter(path_of(name), bigtiff=is_big)
                    files[name] = stack.enter_context(writer)
                model = "minisblack" if channels == 1 else "rgb"
                for page in pages[..., 0] if channels == 1 else pages:
                    files[name].write(page, photometric=model, contiguous=True)


def _png_name(index: int, count: int) -> str:
    return f"{index:0{max(5, len(str(count - 1)))}}.png"


def _write_pngs(folder: Path, count: int, chunks: Chunks) -> None:
    def write(path: Path, image: np.ndarray) -> None:
        channels = image.shape[-1]
        if channels not in (1, 3):
            raise InputError(f"A PNG cannot show {channels} channels. Give --output a .npy file.")
        counts = levels.from_unit(np.nan_to_num(image), np.uint8)
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(counts[..., 0] if channels == 1 else counts).save(path)

    folder.mkdir()
    rows = ((chunk, at) for chunk in chunks for at in range(len(chunk["images"])))
    for index, (chunk, at) in zip(range(count), rows, strict=True):
        name = _png_name(index, count)
        write(folder / name, np.asarray(chunk["images"][at]))
        if "std" in chunk:
            write(folder / _STD_FOLDER / name, std_as_picture(chunk["std"][at]))


def std_as_picture(std: np.ndarray) -> np.ndarray:
    """On one scale for all pictures, so that they can be compared."""
    return np.minimum(std / WHITE_STD, 1.0)


_WRITERS: dict[str, Callable[[Path, int, Chunks], None]] = {
    ".npy": _write_npy,
    ".npz": _write_npz,
    ".mat": _write_mat,
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".csv": _write_csv,
}
_ONE_ARRAY_WRITERS: dict[str, Callable[[Callable[[str], Path], int, Chunks], object]] = {
    ".npy": _write_npy_files,
    **dict.fromkeys(TIFF_SUFFIXES, _write_tiff_files),
}
