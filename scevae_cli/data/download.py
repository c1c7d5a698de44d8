"""A large download that retries, resumes, and is used only if its checksum is right."""

import time
from http import HTTPStatus
from pathlib import Path

import requests
from filelock import FileLock
from tqdm import tqdm

from scevae_cli.data.formats import checksum

PAUSES = (1.0, 2.0, 4.0)  # seconds before each retry; one that gets further starts them afresh
_TIMEOUTS = (10, 60)  # seconds to connect, and of silence
_CHUNK = 1 << 16
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)  # as is every 5xx
_BROKEN = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


class DownloadError(OSError):
    """Its text says why, in a few words."""


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(url: str, partial: Path) -> bool:
    """Fetch what `partial` lacks. Returns whether any of its earlier bytes were kept."""
    start = _size(partial)
    # A range counts the bytes as they are sent, so they must not be compressed.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUTS) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return True  # nothing is left to send
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            start = 0  # a server may ignore the range
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        with (
            partial.open("ab" if start else "wb") as file,
            tqdm(
                desc="Downloading",
                initial=start,
                total=total,
                unit="B",
                unit_scale=True,
                leave=False,
                disable=None,
            ) as bar,
        ):
            for chunk in response.iter_content(_CHUNK):
                bar.update(file.write(chunk))
    return start > 0


def _transfer_with_retries(url: str, partial: Path) -> bool:
    furthest, pauses = _size(partial), list(PAUSES)
    while True:
        try:
            return _transfer(url, partial)
        except requests.HTTPError as error:
            assert error.response is not None
            status = error.response.status_code
            reason = f"the server answered {status}"
            if status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _PASSING:
                raise DownloadError(reason) from error
        except requests.exceptions.SSLError as error:
            reason = f"the secure connection failed: {error}"
        except _BROKEN:
            reason = "the connection failed"
        if _size(partial) > furthest:
            furthest, pauses = _size(partial), list(PAUSES)
        if not pauses:
            kept = _size(partial)
            rest = f"; the next run resumes after {kept:,} bytes" if kept else ""
            raise DownloadError(f"{reason}, also on {len(PAUSES)} retries{rest}")
        time.sleep(pauses.pop(0))


def download(url: str, sha256: str, path: Path) -> Path:
    """Unless `path` already has this checksum. Raises `OSError`, and then leaves `path` alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name("download.lock")):  # the jobs of a sweep share one transfer
        if path.exists() and checksum([path]) == sha256.lower():
            return path
        partial = path.with_name(f"{path.name}.{sha256[:12].lower()}.part")
        for _ in range(2):  # the fault may lie in the bytes of an earlier attempt
            resumed, size = _transfer_with_retries(url, partial), _size(partial)
            if checksum([partial]) == sha256.lower():
                return partial.replace(path)
            partial.unlink()
            if not resumed:
                break
        raise DownloadError(f"the server sent {size:,} bytes with another checksum")
