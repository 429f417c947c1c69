"""Protocols and samplers. NumPy only."""

from fsbench.episodes.episode import Episode, describe_episode, episode_hash
from fsbench.episodes.pool import ID_BYTES, Hierarchy, Pool
from fsbench.episodes.protocols import FixedProtocol, Protocol, parse_protocol
from fsbench.episodes.sampler import Sampler

__all__ = [
    "ID_BYTES",
    "Episode",
    "FixedProtocol",
    "Hierarchy",
    "Pool",
    "Protocol",
    "Sampler",
    "describe_episode",
    "episode_hash",
    "parse_protocol",
]
