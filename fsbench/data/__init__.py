"""Sources, class splits, image identity and pipelines. Importing this loads neither torch nor `datasets`."""

from fsbench.data.benchmark import Benchmark, benchmarks, load_benchmark
from fsbench.data.catalog import DATASETS
from fsbench.data.imageset import ImageSet
from fsbench.data.load import load_dataset
from fsbench.data.pipelines import IMAGENET_MEAN, IMAGENET_STD, PIPELINES, Pipeline, get_pipeline
from fsbench.data.sheet import contact_sheet

__all__ = [
    "DATASETS",
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "PIPELINES",
    "Benchmark",
    "ImageSet",
    "Pipeline",
    "benchmarks",
    "contact_sheet",
    "get_pipeline",
    "load_benchmark",
    "load_dataset",
]
