"""Time and peak memory of importing a folder of JPEG files, at two sizes of folder.

    python experiments/benchmarks/importing.py [--images 10000 100000] [--size 64]

The images are generated, and each import runs in a new process. Needs a POSIX system, to read peak memory.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CLASSES = 10
SOURCE_SIZE = (160, 120)


def write_images(root: Path, numbers: range) -> None:
    """Every other image is unlabelled; there is no test part, so the import holds one out."""
    import numpy as np
    from PIL import Image

    for number in numbers:
        folder = root / ("unlabeled" if number % 2 else f"train/class-{number // 2 % CLASSES}")
        folder.mkdir(parents=True, exist_ok=True)
        coarse = np.random.default_rng(number).integers(0, 256, (12, 16, 3), dtype=np.uint8)
        Image.fromarray(coarse).resize(SOURCE_SIZE, Image.Resampling.BILINEAR).save(folder / f"{number:07}.jpg")


def measure(root: Path, size: int) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and peak resident megabytes."""
    from adsh_cli.data.prepare import prepare_data

    with tempfile.TemporaryDirectory() as data_dir:
        clock, processor = time.perf_counter(), time.process_time()
        prepare_data("benchmark", Path(data_dir), root, size=size)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return time.perf_counter() - clock, time.process_time() - processor, peak / 1e6


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--size", type=int, default=64)
    options = parser.parse_args()
    print(f"{'images':>8} {'seconds':>8} {'CPU seconds':>12} {'peak MB':>8}", flush=True)
    written = 0
    with tempfile.TemporaryDirectory() as root:
        for count in sorted(options.images):
            in_new_process(write_images, Path(root), range(written, count))
            written = count
            seconds, processor, peak = in_new_process(measure, Path(root), options.size)
            print(f"{count:8,} {seconds:8.1f} {processor:12.1f} {peak:8.0f}", flush=True)


if __name__ == "__main__":
    main()
