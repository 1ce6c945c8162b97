"""Builds the code objects that are kept beside kernels.hip, so that the default tests need no HIP compiler."""

import subprocess
from pathlib import Path

from vgpu import hip_toolchain
from vgpu.shim.locate import shim_folder

HERE = Path(__file__).parent
BUILDS = {
    "kernels.co": "-gline-tables-only --offload-arch=gfx90a,gfx942,gfx1030,gfx1100",
    "newer.co": "-gline-tables-only --offload-arch=gfx950,gfx1201",
    # HIP's header refuses waves of 64 on RDNA, unless it takes the processor for an old one.
    "wave64.co": "-D__GFX7__ -mwavefrontsize64 --offload-arch=gfx1100,gfx1201",
    "unoptimised.co": "-O0 -mcode-object-version=4 --offload-arch=gfx90a,gfx1100",
}

if __name__ == "__main__":
    hip_toolchain.install()
    anywhere = ["-ffile-compilation-dir=.", f"-ffile-prefix-map={hip_toolchain.folder()}=/usr", "-fno-ident"]
    for name, flags in BUILDS.items():
        words = ["--genco", "--offload-compress", "-w", *anywhere, *flags.split(), "kernels.hip", "-o", name]
        subprocess.run(hip_toolchain.command(words, shim_folder()), check=True, cwd=HERE)
