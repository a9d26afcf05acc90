"""A question's image as a viewer shows it, for a local model and for a server."""

import base64
import io

from PIL import ExifTags, Image, ImageOps


def as_shown(content: bytes) -> Image.Image:
    """Upright and on white: transparent pixels often hide black."""
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def data_url(content: bytes) -> str:
    """Every server reads an upright, opaque JPEG or PNG. Anything else is made into one."""
    image = Image.open(io.BytesIO(content))
    kind, is_turned = image.format, image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    if kind not in ("JPEG", "PNG") or is_turned or image.has_transparency_data:
        as_shown(content).save(buffer := io.BytesIO(), "PNG")
        kind, content = "PNG", buffer.getvalue()
    return f"data:{Image.MIME[kind]};base64,{base64.b64encode(content).decode()}"
