"""Drawn pictures of what laboratories image and photographs lack: shapes, text, lines, points.

Each function takes a generator and a side, and gives float32 `[side, side, 3]` in [0, 1].
"""

import functools
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Colour = tuple[int, ...]
_CHARACTERS = list(string.ascii_letters + 3 * string.digits + "    .,-+=()")
# Counts and sizes are for a square of this side, and counts grow with the area.
_TYPICAL_SIDE = 64


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class _Canvas:
    """Drawn on at several times its size for smooth edges, or at its own size for hard ones."""

    def __init__(self, rng: np.random.Generator, side: int, black_share: float) -> None:
        self.rng, self.side = rng, side
        self.zoom = 1 if rng.random() < 0.3 else 3
        self.is_black = rng.random() < black_share
        background = (0, 0, 0) if self.is_black else self.colour()
        self.image = Image.new("RGB", (side * self.zoom,) * 2, background)
        self.pen = ImageDraw.Draw(self.image)

    def count(self, low: float, high: float) -> int:
        return max(1, round(log_uniform(self.rng, low, high) * (self.side / _TYPICAL_SIDE) ** 2))

    def colour(self) -> Colour:
        grey = self.rng.uniform(-0.1, 1.2)
        tint = self.rng.normal(size=3) * self.rng.uniform(0, 0.3)
        return tuple(int(each) for each in 255 * np.clip(grey + tint, 0, 1))

    def ink(self) -> Colour:
        return (255, 255, 255) if self.is_black and self.rng.random() < 0.5 else self.colour()

    def place(self) -> np.ndarray:
        return self.rng.uniform(0, self.side, 2)

    def path(self, points: np.ndarray) -> list[float]:
        return (points * self.zoom).ravel().tolist()

    def finish(self) -> np.ndarray:
        image = self.image
        if self.rng.random() < 0.25:
            image = image.filter(ImageFilter.GaussianBlur(self.zoom * self.rng.uniform(0.3, 1.2)))
        return np.asarray(image.reduce(self.zoom), np.float32) / 255


def shapes(rng: np.random.Generator, side: int) -> np.ndarray:
    """Flat ellipses, boxes and polygons over one another, some with a rim."""
    canvas = _Canvas(rng, side, black_share=0.5)
    radii = sorted((log_uniform(rng, 2, 40) for _ in range(canvas.count(2, 24))), reverse=True)
    for radius in radii:
        outline = canvas.path(canvas.place() + radius * _outline(rng))
        colour = canvas.colour()
        canvas.pen.polygon(outline, colour)
        if rng.random() < 0.2:
            width = int(rng.integers(1, 4)) * canvas.zoom
            canvas.pen.line(outline + outline[:2], canvas.ink(), width, "curve")
    return canvas.finish()


def text(rng: np.random.Generator, side: int) -> np.ndarray:
    """Rows of random characters, of one size and weight."""
    canvas = _Canvas(rng, side, black_share=0.5)
    size = round(log_uniform(rng, 9, 40))
    font, ink = _font(size * canvas.zoom), canvas.ink()
    weight = int(rng.uniform(0, 0.05) * size * canvas.zoom)
    for top in np.arange(-rng.uniform(0, size / 2), side, size * rng.uniform(1, 1.8)):
        row = "".join(rng.choice(_CHARACTERS, 2 * side // size + 1))
        corner = rng.uniform(-size, side / 4) * canvas.zoom, top * canvas.zoom
        canvas.pen.text(corner, row, ink, font, stroke_width=weight)
    return canvas.finish()


def lines(rng: np.random.Generator, side: int) -> np.ndarray:
    """Straight lines, groups of bars, and strokes that curl as handwriting or fibres do."""
    canvas = _Canvas(rng, side, black_share=0.7)
    thickness, curl = log_uniform(rng, 0.8, 4), rng.choice([0, 0.1, 0.35, 0.35])
    for _ in range(canvas.count(2, 14)):
        length = int(log_uniform(rng, 8, 50))
        turns = curl * (rng.normal() + np.cumsum(rng.normal(size=length)) / 3)
        heading = rng.integers(4) * np.pi / 2 if rng.random() < 0.3 else rng.uniform(0, 2 * np.pi)
        moves = 1.5 * _on_circle(heading + np.cumsum(turns))
        points = np.cumsum(moves, axis=0)
        points += canvas.place() - points.mean(0)
        across = _on_circle(np.array([heading + np.pi / 2])) * thickness * rng.uniform(2, 4)
        width, ink = max(1, round(thickness * canvas.zoom)), canvas.ink()
        for bar in range(rng.integers(2, 9) if not curl and rng.random() < 0.4 else 1):
            canvas.pen.line(canvas.path(points + bar * across), ink, width, "curve")
    return canvas.finish()


def points(rng: np.random.Generator, side: int) -> np.ndarray:
    """Stars or beads: single pixels, or spots of one width."""
    canvas = _Canvas(rng, side, black_share=0.85)
    count = canvas.count(2, 120)
    width = 0.0 if rng.random() < 0.5 else log_uniform(rng, 0.5, 2)
    offsets = np.arange(side) - rng.uniform(0, side - 1, (2, count, 1))
    down, across = np.exp(-0.5 * (offsets / width) ** 2) if width else np.abs(offsets) < 0.5
    brightness = rng.uniform(rng.uniform(0.1, 1), 1, (count, 1)) * rng.uniform(0.7, 1, (count, 3))
    spots = np.stack([(down.T * each) @ across for each in brightness.T], axis=-1)
    return np.minimum(0.5 * canvas.finish() + spots, 1).astype(np.float32)


def silhouettes(rng: np.random.Generator, side: int) -> np.ndarray:
    """White shapes on black, to cut objects out of a photograph with."""
    canvas = _Canvas(rng, side, black_share=1)
    for _ in range(canvas.count(1, 4)):
        centre = (canvas.place() + canvas.place()) / 2
        canvas.pen.polygon(canvas.path(centre + log_uniform(rng, 12, 45) * _outline(rng)), "white")
    return canvas.finish()


DRAWINGS = shapes, text, lines, points


def _outline(rng: np.random.Generator) -> np.ndarray:
    """The corners [k, 2] of an ellipse, a box or a polygon, of radius about one."""
    kind = rng.choice(["ellipse", "box", "polygon"], p=[0.5, 0.3, 0.2])
    if kind == "polygon":
        return _on_circle(np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 8))))
    count = 4 if kind == "box" else 40
    corners = _on_circle(2 * np.pi * (np.arange(count) + 0.5) / count) * [1, rng.uniform(0.3, 1)]
    turn = 0 if rng.random() < 0.4 else rng.uniform(0, np.pi)
    return corners @ _on_circle(np.array([turn, turn + np.pi / 2]))


def _on_circle(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
