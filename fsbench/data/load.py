"""`load_dataset`: from anything that names images to one class split of them."""

from dataclasses import replace
from pathlib import Path

from fsbench.data.catalog import DATASETS
from fsbench.data.imageset import ImageSet
from fsbench.data.index import load_index
from fsbench.data.named import declared_names, find_source, judge
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.detect import open_path
from fsbench.data.splits import own_split
from fsbench.errors import unknown


def load_dataset(source, split="test", *, data_dir=None, class_split=None, image_column=None, label_column=None):
    if isinstance(source, ImageSet):
        return source
    columns = Columns(image_column, label_column)
    if source in DATASETS:
        declared = DATASETS[source]
        opened = find_source(declared, data_dir, columns)
        names = {g: n for g, n in declared_names(declared, opened).items() if n in declared.counts[split]}
        index = load_index(source, opened, names)
        pool = replace(index.pool, hierarchy=declared.hierarchy(split))
        duplicates = sum(index.counts.values()) - len(pool)
        return ImageSet(source, split, pool, index.store, judge(declared, split, index), declared.invert, duplicates)
    path = Path(source).resolve()
    if not path.exists():
        raise unknown("data set", str(source), DATASETS)
    opened = open_path(path, columns)
    groups, shared = own_split(opened, split)
    index = load_index(path.name, opened, {group: group.label for group in groups})
    duplicates = sum(index.counts.values()) - len(index.pool)
    return ImageSet(path.name, split, index.pool, index.store, duplicates=duplicates, shared_classes=shared)
