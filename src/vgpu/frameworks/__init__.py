"""What runs inside the user's Python, with one folder for each framework.

That Python may be any from 3.10 on, and need not have vgpu. `startup/` loads this package there as `vgpu_frameworks`.
So these modules import only the standard library, their framework and, relatively, each other.
"""
