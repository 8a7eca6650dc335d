"""Downloads that are used only when they are whole."""

import hashlib
import http.client
import logging
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from adsh_cli.errors import AdshError
from adsh_cli.progress import Progress

TIMEOUT_SECONDS = 30
BLOCK_BYTES = 1 << 18

logger = logging.getLogger(__name__)


def download(url: str, md5: str, folder: Path, remedy: str, progress: Progress) -> None:
    """Save `url` in `folder` under its own name. `remedy` ends the message of every failure."""
    logger.info(f"Downloading {url}")
    name = url.rpartition("/")[2]
    digest = hashlib.md5(usedforsecurity=False)
    with (folder / name).open("wb") as file:
        for block, total in _blocks(url, remedy):
            digest.update(block)
            file.write(block)
            progress(f"Downloading {name}", file.tell(), total)
    if digest.hexdigest() != md5:
        raise AdshError(f"What {url} sent does not have the official checksum, so it was discarded. {remedy}")


def _blocks(url: str, remedy: str) -> Iterator[tuple[bytes, int | None]]:
    try:
        response = urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        raise AdshError(f"The server refused to send {url} ({error}). {remedy}") from error
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise AdshError(
            f"Cannot reach {url}: there is no network, or the server is down ({cause}). {remedy}"
        ) from error
    total, received = response.length, 0
    try:
        with response:
            while block := response.read(BLOCK_BYTES):
                received += len(block)
                yield block, total
        if total is not None and received < total:
            raise http.client.IncompleteRead(b"")
    except (OSError, http.client.HTTPException) as error:
        raise AdshError(f"The download of {url} broke off after {received:,} bytes. {remedy}") from error
