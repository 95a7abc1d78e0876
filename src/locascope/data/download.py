"""Cached downloads that are verified before they get their name."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from locascope.support.errors import InputError, describe
from locascope.support.files import cache_folder, file_digest, replacing
from locascope.support.progress import console, say
from locascope.support.text import size_text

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
        _fetch(url, temporary)
        if not is_intact(temporary):
            raise DownloadError(
                f"{url} sent {temporary.stat().st_size:,} bytes that fail the checksum "
                "(an error page or a damaged copy)."
            )
    return path


def hub_endpoint() -> str:
    return os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")


def fetch_weights(model: str, revision: str) -> Path:
    return fetch_hub_file(model, revision, "model.safetensors")


def fetch_hub_file(model: str, revision: str, name: str) -> Path:
    """Return a file of a Hub model at one commit. The Hub's own cache and settings apply."""
    import huggingface_hub as hub

    file = {"repo_id": model, "filename": name, "revision": revision}
    cached = hub.try_to_load_from_cache(**file)
    if isinstance(cached, str) and _is_whole(cached):
        return Path(cached)
    try:
        # One request first, since a download that cannot succeed would be tried for half a minute.
        size = hub.get_hf_file_metadata(hub.hf_hub_url(**file, endpoint=hub_endpoint())).size
        say(f"Downloading {name} of {model} ({size_text(size or 0)}), which is needed only once.")
        path = hub.hf_hub_download(**file, endpoint=hub_endpoint(), force_download=bool(cached))  # type: ignore[call-overload]
    except Exception as error:  # The client's errors share no base class across its versions.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the server answered with status {status}" if status else describe(error)
        raise DownloadError(f"{model} could not be fetched ({cause}).") from error
    if not _is_whole(path):
        raise DownloadError(f"{model} came damaged, as {path}.")
    return Path(path)


def _is_whole(path: str) -> bool:
    """The Hub's client does not check what it has cached."""
    from safetensors import SafetensorError, safe_open

    if not path.endswith(".safetensors"):
        return True
    with suppress(SafetensorError, OSError), safe_open(path, "np"):
        return True
    return False


def _fetch(url: str, path: Path) -> None:
    import pooch
    import requests

    fetch = pooch.HTTPDownloader(console.is_terminal, 1 << 18, timeout=_TIMEOUT_SECONDS)
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            return fetch(url, path, None)
        except requests.exceptions.ChunkedEncodingError as error:
            if not attempts_left:
                raise DownloadError(f"{url} cut the connection {_ATTEMPTS} times.") from error
        except requests.HTTPError as error:
            status = getattr(error.response, "status_code", None)
            raise DownloadError(f"{url} answered with status {status}.") from error
        except requests.RequestException as error:
            raise DownloadError(f"{url} could not be reached ({type(error).__name__}).") from error
