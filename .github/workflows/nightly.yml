name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow:
    strategy:
      fail-fast: false
      matrix:
        # Apart, so that each part has less to download.
        tests:
          - tests/python
          - tests/frameworks tests/checks/test_tensors.py
          - --ignore=tests/python --ignore=tests/frameworks --ignore=tests/checks/test_tensors.py
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    container:
      image: debian:12 # the slow suites unpack its packages
      volumes: ["/mnt:/mnt"] # the runner's second disk, since four releases of PyTorch take 27 GB
    env:
      VGPU_TEST_DOWNLOADS: /mnt/downloads
      ARGS: ${{ matrix.tests }}
    steps:
      - run: apt-get update -q && apt-get install -q -y bzip2 cmake curl git python3-dev python3-venv
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run test-slow
