"""Fetching a dataset from the Hugging Face Hub. Its loading scripts are never run."""

import re
from pathlib import Path

from locascope.data.download import DownloadError, hub_endpoint
from locascope.support.errors import InputError, describe

_NAME = re.compile(r"hf:(?P<repo>[\w.-]+/[\w.-]+)(/(?P<folder>[^@]+?)/?)?(@(?P<revision>.+))?")


def fetch_hub_dataset(name: str) -> Path:
    """Return the local folder for `hf:OWNER/NAME[/FOLDER][@REVISION]`."""
    if not (match := _NAME.fullmatch(name)):
        raise InputError(f"{name!r} is not a Hub dataset. Write hf:OWNER/NAME[/FOLDER][@REVISION].")
    from huggingface_hub import snapshot_download

    folder = match["folder"]
    try:
        snapshot = snapshot_download(
            match["repo"],
            repo_type="dataset",
            revision=match["revision"],
            allow_patterns=f"{folder}/*" if folder else None,
            ignore_patterns=["*.py", "*.md"],
            endpoint=hub_endpoint(),
        )
    except Exception as error:  # The client's errors share no base class across its versions.
        raise DownloadError(
            f"{name} could not be fetched ({describe(error)}). Check the name, the connection "
            "and, for a gated dataset, `hf auth login`; or give the path of a local copy."
        ) from error
    if not (path := Path(snapshot, folder or "")).is_dir():
        raise InputError(f"{name} has no data files there. Check the folder's name on the Hub.")
    return path
