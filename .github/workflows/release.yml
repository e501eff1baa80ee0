# Builds a wheel and an archive for each platform, tries the wheel, and drafts a release of those that work.
# docs/install.md says what has been tested.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu gives the oldest manylinux tag.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.runner }}
    env:
      PYTHON: python
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Choose the tools that build the C libraries on Windows
        if: runner.os == 'Windows'
        run: |
          echo 'OPENSSL_SRC_PERL=C:/Strawberry/perl/bin/perl.exe' >>"$GITHUB_ENV"
          echo 'AWS_LC_SYS_PREBUILT_NASM=1' >>"$GITHUB_ENV"
      - run: scripts/wheel
      - run: .ci/try-wheel target/wheels/*.whl
      - run: scripts/release target/archive/release/wasmcrawl
      - run: mkdir dist && mv target/wheels/*.whl target/*.tar.gz dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  draft:
    needs: build
    if: ${{ !cancelled() && github.ref_type == 'tag' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: (cd dist && sha256sum -- *.whl *.tar.gz >SHA256SUMS)
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
