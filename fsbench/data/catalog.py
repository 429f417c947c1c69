"""The named data sets."""

from collections.abc import Mapping

from fsbench.data.declaration import Declaration, Origin, packaged
from fsbench.data.sources import archives
from fsbench.data.sources.digits import Digits


def _in_order(name: str) -> list[str]:
    return sorted(each for names in DATASETS[name].classes.values() for each in names)


def _omniglot_order() -> list[str]:
    """The Hub copy's labels are the numbers in Omniglot's file names, which are not alphabetical."""
    alphabets = packaged("classes/omniglot.toml")["numbering"]
    return sorted(_in_order("omniglot"), key=lambda name: alphabets.index(name.rpartition("-")[0]))


CIFAR100 = Origin(("cifar100",), hub="uoft-cs/cifar100", label_column="fine_label")
IMAGENET = Origin(
    ("ilsvrc_2012", "imagenet", "ILSVRC2012_img_train"),
    hub="ILSVRC/imagenet-1k",
    numbered=lambda: _in_order("ilsvrc_2012"),
    download="ILSVRC2012_img_train.tar from image-net.org (each tar file inside it becomes a class folder)",
)
META_DATASET = "Triantafillou et al., Meta-Dataset, ICLR 2020"
KRIZHEVSKY = "Krizhevsky, Learning Multiple Layers of Features from Tiny Images, 2009"

_DECLARED = [
    Declaration(
        "digits",
        "scikit-learn's 8×8 digits; needs no download",
        "Alpaydin and Kaynak, Optical Recognition of Handwritten Digits, 1998",
        Origin((), embedded=Digits),
    ),
    Declaration(
        "cifar_fs",
        "CIFAR-100, split by class",
        "Bertinetto et al., Meta-learning with Differentiable Closed-form Solvers, ICLR 2019",
        CIFAR100,
    ),
    Declaration("fc100", "CIFAR-100, split by superclass", "Oreshkin et al., TADAM, NeurIPS 2018", CIFAR100),
    Declaration(
        "mini_imagenet",
        "100 ImageNet classes of 600 images",
        "Vinyals et al., Matching Networks, NeurIPS 2016; split by Ravi and Larochelle, ICLR 2017",
        Origin(
            ("mini_imagenet", "mini-imagenet"),
            hub="GATE-engine/mini_imagenet",
            download="Ravi and Larochelle's train.csv, val.csv and test.csv, with the files they list in images/",
        ),
        split_by_origin=True,
    ),
    Declaration(
        "tiered_imagenet",
        "608 ImageNet classes, split by category",
        "Ren et al., Meta-Learning for Semi-Supervised Few-Shot Classification, ICLR 2018",
        IMAGENET,
        part="train",
    ),
    Declaration(
        "ilsvrc_2012",
        "ImageNet-1k's training images, split by WordNet subtree",
        f"Russakovsky et al., ImageNet Large Scale Visual Recognition Challenge, 2015; {META_DATASET}",
        IMAGENET,
        part="train",
    ),
    Declaration(
        "omniglot",
        "Handwritten characters of 50 alphabets, inverted",
        f"Lake et al., Human-level Concept Learning through Probabilistic Program Induction, 2015; {META_DATASET}",
        Origin(
            ("omniglot",),
            hub="dpdl-benchmark/omniglot",
            numbered=_omniglot_order,
            archive=archives.omniglot,
            download="images_background.zip and images_evaluation.zip from github.com/brendenlake/omniglot",
        ),
        invert=True,
    ),
    Declaration(
        "aircraft",
        "FGVC-Aircraft's variants, cropped to their boxes",
        f"Maji et al., Fine-Grained Visual Classification of Aircraft, 2013; {META_DATASET}",
        Origin(
            ("aircraft", "fgvc-aircraft-2013b"),
            archive=archives.aircraft,
            download="fgvc-aircraft-2013b.tar.gz from robots.ox.ac.uk/~vgg/data/fgvc-aircraft",
        ),
        cropped=True,
    ),
    Declaration(
        "cu_birds",
        "CUB-200-2011's bird species, not cropped",
        f"Wah et al., The Caltech-UCSD Birds-200-2011 Dataset, 2011; {META_DATASET}",
        Origin(
            ("cu_birds", "CUB_200_2011"),
            hub="bentrevett/caltech-ucsd-birds-200-2011",
            numbered=lambda: _in_order("cu_birds"),
            archive=archives.folders_in("images"),
            download="CUB_200_2011.tgz from vision.caltech.edu",
        ),
    ),
    Declaration(
        "dtd",
        "Describable textures",
        f"Cimpoi et al., Describing Textures in the Wild, CVPR 2014; {META_DATASET}",
        Origin(
            ("dtd",),
            hub="tanganke/dtd",
            numbered=lambda: _in_order("dtd"),
            archive=archives.folders_in("images"),
            download="dtd-r1.0.1.tar.gz from robots.ox.ac.uk/~vgg/data/dtd",
        ),
    ),
    Declaration(
        "quickdraw",
        "Quick, Draw!'s 28×28 bitmaps",
        f"Google, The Quick, Draw! Dataset, 2017; {META_DATASET}",
        Origin(
            ("quickdraw",),
            archive=archives.quickdraw,
            download="the .npy files in gs://quickdraw_dataset/full/numpy_bitmap",
        ),
    ),
    Declaration(
        "fungi",
        "Mushroom species, 6 or more images each",
        f"Schroeder and Cui, FGVCx Fungi Classification Challenge, 2018; {META_DATASET}",
        Origin(
            ("fungi",),
            archive=archives.fungi,
            download="fungi_train_val.tgz and train_val_annotations.tgz from labs.gbif.org/fgvcx/2018",
        ),
    ),
    Declaration(
        "vgg_flower",
        "Oxford's 102 flower species",
        f"Nilsback and Zisserman, Automated Flower Classification over a Large Number of Classes, 2008; {META_DATASET}",
        Origin(
            ("vgg_flower",),
            hub="dpdl-benchmark/oxford_flowers102",
            numbered=lambda: _in_order("vgg_flower"),
            archive=archives.flowers,
            download="102flowers.tgz and imagelabels.mat from robots.ox.ac.uk/~vgg/data/flowers/102",
        ),
    ),
    Declaration(
        "traffic_sign",
        "GTSRB's training images, not cropped",
        f"Stallkamp et al., The German Traffic Sign Recognition Benchmark, 2011; {META_DATASET}",
        Origin(
            ("traffic_sign", "GTSRB"),
            numbered=lambda: _in_order("traffic_sign"),
            archive=archives.folders_in("Final_Training/Images"),
            download="GTSRB_Final_Training_Images.zip from benchmark.ini.rub.de",
        ),
        part="train",
    ),
    Declaration(
        "mscoco",
        "One crop for each object in COCO's train2017",
        f"Lin et al., Microsoft COCO, ECCV 2014; {META_DATASET}",
        Origin(
            ("mscoco",),
            archive=archives.mscoco,
            download="train2017.zip and annotations_trainval2017.zip from cocodataset.org",
        ),
        cropped=True,
    ),
    Declaration(
        "mnist",
        "MNIST's test images",
        "LeCun et al., Gradient-based Learning Applied to Document Recognition, 1998",
        Origin(("mnist",), hub="ylecun/mnist"),
        part="test",
    ),
    Declaration(
        "cifar10", "CIFAR-10's test images", KRIZHEVSKY, Origin(("cifar10",), hub="uoft-cs/cifar10"), part="test"
    ),
    Declaration("cifar100", "CIFAR-100's test images", KRIZHEVSKY, CIFAR100, part="test"),
]
DATASETS: Mapping[str, Declaration] = {each.name: each for each in _DECLARED}
