"""Training curves and attention maps."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

# Users' text is never read as a formula, and in an SVG it stays text that a browser has fonts for.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.family": "sans-serif"}
_INCHES_PER_PIECE = 0.14
_MAX_PIXELS = 6000


def draw_curves(
    steps: Sequence[int], panels: Mapping[str, Mapping[str, Sequence[float | None]]]
) -> bytes:
    """An SVG with a panel for each title, and in it a curve for each label."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(10, 6), layout="constrained")
        for axes, (title, curves) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
            for label, values in curves.items():
                axes.plot(steps, np.array(values, float), marker=".", label=label)
            axes.set(title=title, xlabel="step")
            axes.set_ylim(bottom=0)
            axes.grid(alpha=0.3)
            if len(curves) > 1:
                axes.legend()
        return _rendered(figure, "svg")


def draw_attention(
    maps: np.ndarray, queries: Sequence[str], keys: Sequence[str], title: str, image_format: str
) -> bytes:
    """A grid of `[layers, heads, queries, keys]` weights: a row a layer, a column a head."""
    layers, heads = maps.shape[:2]
    width, height = (_INCHES_PER_PIECE * len(pieces) + 0.3 for pieces in (keys, queries))
    fonts = ["sans-serif", *_fonts_for("".join([*queries, *keys]))]
    with matplotlib.rc_context(_STYLE | {"font.size": 8, "font.family": fonts}):
        figure = Figure(figsize=(heads * width + 2, layers * height + 1.5), layout="constrained")
        grid = figure.subplots(layers, heads, squeeze=False)
        for (layer, head), axes in np.ndenumerate(grid):
            image = axes.imshow(maps[layer, head], vmin=0, vmax=1, cmap="Blues", aspect="auto")
            axes.set(title=f"layer {layer + 1}, head {head + 1}", xticks=[], yticks=[])
            if head == 0:
                axes.set_yticks(range(len(queries)), queries)
            if layer == layers - 1:
                axes.set_xticks(range(len(keys)), keys, rotation=90)
        figure.suptitle(title, fontsize=11)
        figure.colorbar(image, ax=grid, shrink=0.4, label="weight")
        figure.set_dpi(min(110, _MAX_PIXELS / max(figure.get_size_inches())))
        return _rendered(figure, image_format)


def _fonts_for(text: str) -> list[str]:
    """Installed fonts that have the characters which Matplotlib's own font lacks."""
    default = FT2Font(font_manager.findfont("DejaVu Sans"))
    missing, names = set(map(ord, text)) - set(default.get_charmap()), []
    for font in font_manager.fontManager.ttflist:
        if missing and not font.name.startswith("Last Resort"):
            covered = missing & set(FT2Font(font.fname).get_charmap())
            names += [font.name] if covered else []
            missing -= covered
    return names


def _rendered(figure: Figure, image_format: str) -> bytes:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=image_format)
    return picture.getvalue()
