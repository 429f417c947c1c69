"""What a result records about the machine. Nothing here names its user or host."""

import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

import torch


def hardware(device: torch.device, workers: int = 1) -> str:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        cpuinfo = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
        model = re.search(r"model name\s*: (.+)", cpuinfo)
        processor = model[1] if model else platform.processor() or platform.machine()
        name = f"{processor}, " + (f"{torch.get_num_threads()} threads" if device.type == "cpu" else device.type)
    return name if workers == 1 else f"{workers} × {name}"


def versions() -> dict[str, str]:
    libraries = ("fsbench", "torch", "timm", "numpy", "pillow")
    return {"python": platform.python_version()} | {name: version(name) for name in libraries}


def reset_peak_memory(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)


def peak_memory_mb(device: torch.device) -> float:
    """On a GPU, the peak of its tensors since the last reset. Elsewhere, the peak of the whole process."""
    if device.type == "cuda":
        return round(torch.cuda.max_memory_allocated(device) / 2**20)
    if sys.platform == "win32":
        return 0
    import resource

    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
