name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    env:
      NAPARI_CEST_DEVICE: cpu # the macOS runners announce a GPU that they cannot use
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt

      # Only Linux gets the CUDA build by default. start.py keeps a build that satisfies the pin.
      - name: Install PyTorch's CPU build
        if: runner.os == 'Linux'
        run: |
          python -m venv .venv
          pipx run uv pip install --python .venv --torch-backend cpu -c constraints.txt torch

      # On Linux, start.py installs Xvfb and Mesa itself.
      - name: Install OpenGL in software
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4

      - run: python start.py check
