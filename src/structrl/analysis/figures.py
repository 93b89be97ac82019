"""Drawing, in one style, into files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "image.interpolation": "nearest",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 130,
    "svg.fonttype": "none",
    # A dollar sign in a name is only that.
    "text.parse_math": False,
    "text.usetex": False,
}


class Picture(NamedTuple):
    name: str
    caption: str
    files: dict[str, bytes]
    """By suffix. The first is the one for a page."""


@contextmanager
def style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws such letters in a font of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        yield


def picture(name: str, caption: str, figure: Figure, shown_as: str = "png") -> Picture:
    files = {}
    for suffix in (shown_as, "pdf"):
        figure.savefig(file := io.BytesIO(), format=suffix)
        files[suffix] = file.getvalue()
        # The layout is most of the work, and is the same for both.
        figure.set_layout_engine("none")
    return Picture(name, caption, files)
