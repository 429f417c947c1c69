"""The named data sets."""

from collections.abc import Mapping

from fsbench.data.declaration import Declaration, Origin
from fsbench.data.sources.digits import Digits

CIFAR100 = Origin("cifar100", hub="uoft-cs/cifar100", label_column="fine_label")
DATASETS: Mapping[str, Declaration] = {
    each.name: each
    for each in [
        Declaration("digits", "8×8 digits", "Alpaydin and Kaynak, 1998", Origin("digits", embedded=Digits)),
        Declaration("cifar_fs", "CIFAR-100 split by class", "Bertinetto et al., ICLR 2019", CIFAR100),
        Declaration("fc100", "CIFAR-100 split by superclass", "Oreshkin et al., NeurIPS 2018", CIFAR100),
        Declaration("omniglot", "Handwritten characters", "Lake et al., 2015", Origin("omniglot"), invert=True),
        Declaration("traffic_sign", "GTSRB", "Stallkamp et al., 2011", Origin("traffic_sign")),
    ]
}
