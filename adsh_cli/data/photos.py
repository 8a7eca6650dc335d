import io
from pathlib import Path

import numpy as np
from PIL import Image


def decode_exactly(source: Path | bytes, name: str) -> np.ndarray:
    with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
        return np.atleast_3d(np.asarray(image))
