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
        # Apart, so that each part's downloads fit on a runner's disk.
        tests: [tests/python, --ignore=tests/python]
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    container: debian:12 # the slow suites unpack its packages
    env:
      ARGS: ${{ matrix.tests }}
    steps:
      - run: apt-get update -q && apt-get install -q -y bzip2 cmake curl git python3-dev python3-venv
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run test-slow
