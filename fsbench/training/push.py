"""Uploading a checkpoint to the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import HfApi, errors

from fsbench import hub
from fsbench.backbones.checkpoint import CONFIG, STAGES, WEIGHTS, read_checkpoint
from fsbench.errors import FsbenchError
from fsbench.training.card import CARD, write_card
from fsbench.training.metrics import METRICS


def push(checkpoint: str | Path, repo: str, *, public: bool = False) -> str:
    """Upload the weights, configs, metrics and model card, and return the address of that commit.

    A new repository is private unless `public`. In an old one, the checkpoint that was there stays in the history.
    """
    target = hub.HubPath.parse(hub.SCHEME + repo.removeprefix(hub.SCHEME))
    if target.revision or target.path:
        raise FsbenchError(f"Give the repository as OWNER/REPO, not {repo}.")
    folder = Path(checkpoint).expanduser()
    write_card(folder, read_checkpoint(str(folder)).config)
    of_stages = [f"{STAGES}/*/{name}" for name in (CONFIG, WEIGHTS, METRICS)]
    api = HfApi()
    try:
        api.create_repo(target.repo, private=not public, exist_ok=True)
        commit = api.upload_folder(
            repo_id=target.repo,
            folder_path=folder,
            allow_patterns=[CARD, CONFIG, WEIGHTS, METRICS, *of_stages],
            delete_patterns=of_stages,
            commit_message="Upload an fsbench checkpoint",
        )
    except (errors.HTTPError, errors.OfflineModeIsEnabled, ValueError) as error:
        raise FsbenchError(
            f"The upload to {target.repo} failed ({str(error).strip().splitlines()[0]}). Check the name, the model "
            "card and the network, and log in with a token that can write there: `hf auth login`, or HF_TOKEN."
        ) from error
    return str(hub.HubPath(target.repo, commit.oid))
