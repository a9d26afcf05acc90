"""Self-contained HTML pages."""

import base64
import math
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from coin.files import replacing

PIXELS_PER_INCH = 110


def write_page(template: str, path: Path, **context: object) -> Path:
    """Fill a template that extends `base.html`. Every value is escaped.

    Templates may use the filters `image(alt)` (embeds the PNG at a path), `fixed` and `percent`.
    """
    environment = Environment(
        loader=PackageLoader("coin.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "fixed": _fixed, "percent": _percent}
    with replacing(path) as temporary:
        temporary.write_text(environment.get_template(template).render(context), encoding="utf-8")
    return path


def _image(png: Path, alt: str) -> Markup:
    with Image.open(png) as image:  # Reads the header only.
        width = round(PIXELS_PER_INCH * image.width / image.info["dpi"][0])
    data = base64.b64encode(png.read_bytes()).decode()
    return Markup('<img src="data:image/png;base64,{}" alt="{}" width="{}">').format(
        data, alt, width
    )


def _fixed(value: float, digits: int = 3) -> str:
    return "–" if math.isnan(value) else f"{value:.{digits}f}"


def _percent(share: float, digits: int = 0) -> str:
    return "–" if math.isnan(share) else f"{share:.{digits}%}"
