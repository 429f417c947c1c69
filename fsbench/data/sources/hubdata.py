"""Data sets on the Hugging Face Hub, downloaded by `datasets` and then read from its Arrow files."""

import re
from pathlib import Path

from fsbench.data.memo import remembered
from fsbench.data.sources.base import part_name
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.tables import ArrowShard, Table
from fsbench.errors import FsbenchError
from fsbench.hub import HubPath

COMMIT = re.compile("[0-9a-f]{40}")


class HubTable(Table):
    """The address's path, if it has one, names a configuration. A `fixed` data set is looked up only once."""

    def __init__(self, address: HubPath, columns: Columns, fixed: bool = False) -> None:
        pinned = bool(COMMIT.fullmatch(address.revision or ""))
        parts = remembered(
            str(address),
            lambda: _download(address),
            lambda parts: (fixed or pinned) and all(Path(file).is_file() for each in parts.values() for file in each),
        )
        shards = [ArrowShard(Path(file), part_name(part)) for part, files in parts.items() for file in files]
        super().__init__(str(address), shards, columns)
        # `datasets` names its folder after the commit that it downloaded.
        self.commit = next((shard.folder.name for shard in shards if COMMIT.fullmatch(shard.folder.name)), None)


def _download(address: HubPath) -> dict[str, list[str]]:
    """Each split's Arrow files."""
    import datasets

    try:
        parts = datasets.load_dataset(address.repo, address.path or None, revision=address.revision)
    except datasets.exceptions.DatasetNotFoundError as error:
        raise FsbenchError(
            f"The Hub has no data set {address} that you can read. Check the name and the revision. If it is gated "
            "or private, accept its terms on huggingface.co, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except datasets.exceptions.DataFilesNotFoundError as error:
        raise FsbenchError(f"{address} holds no data files that `datasets` can read.") from error
    except (ConnectionError, FileNotFoundError) as error:  # out of reach, `datasets` may report a missing local file
        raise FsbenchError(
            f"{address} is not cached, and the Hugging Face Hub cannot be reached. Check the network and "
            "HF_HUB_OFFLINE, or run `fsbench data prepare` on a connected machine that shares HF_HOME."
        ) from error
    except Exception as error:  # a loading script, a missing configuration, a broken connection, a full disk
        raise FsbenchError(f"Cannot load {address}: {str(error.__cause__ or error).strip()}") from error
    files = {str(part): [file["filename"] for file in rows.cache_files] for part, rows in parts.items()}
    commits = {Path(file).parent.name for each in files.values() for file in each}
    if COMMIT.fullmatch(address.revision or "") and commits != {address.revision}:
        # Offline, `datasets` falls back on whichever revision it has.
        raise FsbenchError(f"Only another revision of {address} is cached, and the Hugging Face Hub cannot be reached.")
    return files
