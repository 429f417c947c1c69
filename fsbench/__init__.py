"""Few-shot image classification benchmarks.

The imports below are the public API. Each runs when its name is first used, so `import fsbench` does not load torch.
"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fsbench.backbones import Backbone as Backbone
    from fsbench.backbones import ViT as ViT
    from fsbench.backbones import load_backbone as load_backbone
    from fsbench.backbones import unfreeze as unfreeze
    from fsbench.backbones.conv_branch import add_conv_branches as add_conv_branches
    from fsbench.backbones.loading import import_checkpoint as import_checkpoint
    from fsbench.data import ImageSet as ImageSet
    from fsbench.data import Pipeline as Pipeline
    from fsbench.data import load_dataset as load_dataset
    from fsbench.data.tasks import draw_episodes as draw_episodes
    from fsbench.episodes import Episode as Episode
    from fsbench.errors import FsbenchError as FsbenchError
    from fsbench.evaluation.audit import audit as audit
    from fsbench.evaluation.check import check as check
    from fsbench.evaluation.runner import run as run
    from fsbench.evaluation.tune import tune as tune
    from fsbench.method import Batch as Batch
    from fsbench.method import FeatureMethod as FeatureMethod
    from fsbench.method import ImageMethod as ImageMethod
    from fsbench.method import Method as Method
    from fsbench.method import Network as Network
    from fsbench.method import Plan as Plan
    from fsbench.method import Stage as Stage
    from fsbench.method import find_method as find_method
    from fsbench.method.stage import Share as Share
    from fsbench.nn.adapters import Offset as Offset
    from fsbench.nn.adapters import attach as attach
    from fsbench.nn.adapters import identity_map as identity_map
    from fsbench.nn.fitting import fit as fit
    from fsbench.nn.fitting import fit_centroids as fit_centroids
    from fsbench.nn.prototypes import NearestCentroid as NearestCentroid
    from fsbench.nn.prototypes import class_means as class_means
    from fsbench.nn.prototypes import cosine as cosine
    from fsbench.nn.prototypes import episode_loss as episode_loss
    from fsbench.nn.prototypes import euclidean as euclidean
    from fsbench.nn.prototypes import nearest_centroid as nearest_centroid
    from fsbench.nn.prototypes import scaled_cosine as scaled_cosine
    from fsbench.nn.prototypes import support_loss as support_loss
    from fsbench.nn.support import Classifier as Classifier
    from fsbench.nn.support import Support as Support
    from fsbench.reports.compare import compare as compare
    from fsbench.reports.leaderboard.boards import show_leaderboard as show_leaderboard
    from fsbench.reports.leaderboard.site import build_leaderboard as build_leaderboard
    from fsbench.reports.leaderboard.submit import submit as submit
    from fsbench.reports.leaderboard.verify import verify as verify
    from fsbench.reports.plots.accuracy import plot_cost as plot_cost
    from fsbench.reports.plots.accuracy import plot_shots as plot_shots
    from fsbench.reports.plots.accuracy import plot_ways as plot_ways
    from fsbench.reports.plots.attention import plot_attention as plot_attention
    from fsbench.reports.plots.embedding import plot_tsne as plot_tsne
    from fsbench.reports.plots.training import plot_training as plot_training
    from fsbench.reports.table import table as table
    from fsbench.results import Result as Result
    from fsbench.template import new_method as new_method
    from fsbench.training.augment import colour_jitter as colour_jitter
    from fsbench.training.augment import distort as distort
    from fsbench.training.augment import rand_augment as rand_augment
    from fsbench.training.augment import random_crop as random_crop
    from fsbench.training.episodic import EpisodicStage as EpisodicStage
    from fsbench.training.push import push as push
    from fsbench.training.supervised import SupervisedStage as SupervisedStage
    from fsbench.training.trainer import train as train
else:
    _HOMES = {
        alias.name: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fsbench.")
        for alias in node.names
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fsbench' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
