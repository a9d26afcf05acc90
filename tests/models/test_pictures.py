import base64
import io

import pytest
from PIL import Image

from coin.models.pictures import data_url


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_a_server_sees_transparent_pixels_as_white(kind):
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(file := io.BytesIO(), kind)
    sent = Image.open(io.BytesIO(base64.b64decode(data_url(file.getvalue()).split(",")[1])))
    assert sent.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
