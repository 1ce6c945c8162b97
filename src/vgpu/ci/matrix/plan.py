"""Which runs a matrix holds."""

from vgpu import profiles, scalars
from vgpu.ci.matrix.cells import Cell
from vgpu.errors import VgpuError
from vgpu.settings import Settings

_MOST_SEEDS = 10_000

# One card of each architecture that is in wide use.
_USUAL = {
    "nvidia": (
        "nvidia/t4",
        "nvidia/a100",
        "nvidia/rtx3090",
        "nvidia/l4",
        "nvidia/h100",
        "nvidia/b200",
        "nvidia/rtx5090",
    ),
    "amd": ("amd/mi250x", "amd/mi300x", "amd/rx6900xt", "amd/rx7900xtx"),
}
# CUDA 13 cannot build for the first, and vgpu does not run the other's instruction set.
_NOT_IN_ALL = ("nvidia/v100", "amd/mi100")


def gpus(chosen: Settings, names: str | None, everything: bool) -> list[str]:
    """The first is the baseline: the first named, or else the GPU of the settings."""
    if names is not None:
        found = [profiles.resolve(name) for name in names.split(",") if name.strip()]
        if not found:
            raise VgpuError("--gpus needs names, as in --gpus nvidia/t4,nvidia/h100.")
        return list(dict.fromkeys(found))
    vendor = profiles.load(chosen.gpu).vendor
    every = [name for name in profiles.ids() if name.startswith(vendor) and name not in _NOT_IN_ALL]
    return list(dict.fromkeys((chosen.gpu, *(every if everything else _USUAL[vendor]))))


def seeds(text: str | None) -> list[int]:
    """`4` is the seeds 1 to 4; `4,9` and `4,` name them."""
    try:
        if text is None or "," in text:
            words = filter(str.strip, (text or "").split(","))
            return list(dict.fromkeys(scalars.integer(word, 0, 2**63 - 1) for word in words))
        return list(range(1, scalars.integer(text, 0, _MOST_SEEDS) + 1))
    except ValueError as error:
        raise VgpuError(f"--seeds: {error}") from None


def cells(chosen: Settings, gpu_ids: list[str], seed_list: list[int]) -> list[Cell]:
    scheduler = "random" if chosen.scheduler == "deterministic" else chosen.scheduler
    plan = []
    for gpu_id in gpu_ids:
        name, plain = profiles.load(gpu_id).name, chosen._replace(gpu=gpu_id)
        plan.append(Cell(gpu_id, plain, name))
        for seed in seed_list:
            plan.append(Cell(f"{gpu_id} seed {seed}", plain._replace(scheduler=scheduler, scheduler_seed=seed), name))
    return plan
