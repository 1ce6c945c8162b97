name: vgpu
description: Give a job simulated GPUs, so that CUDA and HIP tests run on an ordinary Linux runner.
branding:
  icon: cpu
  color: green

inputs:
  gpu:
    description: The GPU, as `vgpu list-gpus` names it, or a profile file.
    default: nvidia/h100
  count:
    description: How many GPUs, up to 16.
    default: "1"
  cuda-toolkit:
    description: >-
      The nvcc to install: 13.x from PyPI, 12.x from conda-forge, `apt` for the distribution's, or `none`.
      By default 13.0, and none for an AMD GPU.
    default: ""
  rocm:
    description: >-
      The hipcc to install: `conda` for conda-forge's clang, `apt` for the distribution's, or `none`. A version such
      as 6.4 is what the machine reports, and means `conda` unless hipcc is there. By default `conda` for an AMD GPU.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Cache compiled kernels
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/vgpu/cache
        key: vgpu-${{ runner.arch }}-${{ github.job }}-${{ strategy.job-index }}-${{ github.sha }}
        restore-keys: vgpu-${{ runner.arch }}-${{ github.job }}-${{ strategy.job-index }}-
    - name: Install vgpu
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_COUNT: ${{ inputs.count }}
        INPUT_CUDA_TOOLKIT: ${{ inputs.cuda-toolkit }}
        INPUT_ROCM: ${{ inputs.rocm }}
      run: '"$PYTHON" -I "$GITHUB_ACTION_PATH/action/install.py"'
