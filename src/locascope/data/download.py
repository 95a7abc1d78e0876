"""Cached downloads that are verified before they get their name."""

from collections.abc import Callable
from pathlib import Path

from locascope.errors import InputError
from locascope.files import cache_folder, file_digest, replacing
from locascope.progress import progress_bar

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 30

Check = Callable[[Path], bool]


class DownloadError(InputError):
    """A file could not be fetched, or what came is not that file."""


def download_path(name: str) -> Path:
    return cache_folder() / "downloads" / name


def has_digest(sha256: str) -> Check:
    return lambda path: file_digest(path) == sha256


def download(url: str, name: str, is_intact: Check) -> Path:
    """Return the cached file `name`, fetching it from `url` unless an intact copy is there."""
    path = download_path(name)
    if path.exists() and is_intact(path):
        return path
    with replacing(path) as temporary:
        _fetch(url, temporary, name)
        if not is_intact(temporary):
            raise DownloadError(
                f"{url} sent {temporary.stat().st_size:,} bytes that fail the checksum "
                "(an error page or a damaged copy)."
            )
    return path


def _fetch(url: str, path: Path, name: str) -> None:
    import requests

    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                response.raise_for_status()
                total = int(response.headers.get("Content-Length", 0)) or None
                with path.open("wb") as file, progress_bar(f"Fetching {name}", total) as advance:
                    for block in response.iter_content(1 << 18):
                        advance(file.write(block))
            return
        except requests.exceptions.ChunkedEncodingError as error:
            if not attempts_left:
                raise DownloadError(f"{url} cut the connection {_ATTEMPTS} times.") from error
        except requests.HTTPError as error:
            raise DownloadError(f"{url} answered with status {response.status_code}.") from error
        except requests.RequestException as error:
            raise DownloadError(f"{url} could not be reached ({type(error).__name__}).") from error
