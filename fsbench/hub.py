"""Addresses and files on the Hugging Face Hub."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from fsbench.errors import FsbenchError

SCHEME = "hf://"


@dataclass(frozen=True)
class HubPath:
    """`hf://OWNER/REPO[@REV][/PATH]`"""

    repo: str
    revision: str | None = None
    path: str = ""

    @classmethod
    def parse(cls, address: str) -> "HubPath":
        match = re.fullmatch(rf"{SCHEME}([\w.-]+/[\w.-]+)(?:@([^/]+))?(?:/(.*?))?/?", address)
        if not match:
            raise FsbenchError(f"{address!r} is not a Hub address. Write it as hf://OWNER/REPO[@REV][/PATH].")
        return cls(match[1], match[2], match[3] or "")

    def __str__(self) -> str:
        return SCHEME + self.repo + (f"@{self.revision}" if self.revision else "") + (self.path and f"/{self.path}")


def download(file: HubPath) -> tuple[Path, str]:
    """The local copy of a model repository's file, and its commit. A cached commit needs no network."""
    from huggingface_hub import errors, hf_hub_download

    try:
        path = Path(hf_hub_download(file.repo, file.path, revision=file.revision))
    except errors.GatedRepoError as error:
        raise FsbenchError(
            f"{file.repo} is gated. Accept its terms on huggingface.co, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise FsbenchError(
            f"The Hub has no model {file.repo}. Check the name; a private one needs `hf auth login` or HF_TOKEN."
        ) from error
    except (errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError) as error:
        raise FsbenchError(f"The Hub has no {file}. Check the revision and the file name.") from error
    except errors.HFValidationError as error:
        raise FsbenchError(f"{file} is not a Hub address: {error}") from error
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError, errors.HTTPError) as error:
        raise_refusal(file, error)
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FsbenchError(
            f"{file} is not cached, and the Hugging Face Hub cannot be reached ({cause}). Check the network and "
            "HF_HUB_OFFLINE, or run the command with --download-only on a connected machine that shares HF_HOME."
        ) from error
    return path, path.parents[file.path.count("/")].name


def raise_refusal(address: HubPath, error: BaseException | None) -> None:
    """Raise if the Hub's own refusal lies behind `error`. Its libraries report some as a lack of network."""
    while error is not None:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise FsbenchError(
                f"The Hugging Face Hub is limiting requests, so {address} was not downloaded. Run the command again "
                "in a few minutes. `hf auth login` or HF_TOKEN raises the limit."
            ) from error
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            reason = getattr(error, "server_message", None) or HTTPStatus(status).phrase
            raise FsbenchError(
                f"The Hugging Face Hub refused {address} ({reason}). If it is gated, accept its terms on "
                "huggingface.co, and use a token that may read gated repositories: `hf auth login`, or HF_TOKEN."
            ) from error
        error = error.__cause__ or error.__context__
