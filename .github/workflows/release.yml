# A tag such as v0.1.0 makes a draft release. Started by hand, this only builds the packages.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The runner's glibc is the oldest that the binary is sure to run on.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          # With the C runtime inside, Windows needs no redistributable.
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe, flags: -C target-feature=+crt-static }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/jarvis${{ matrix.suffix }}
      RUSTFLAGS: ${{ matrix.flags }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET" --no-self-update
      - run: cargo build --release --locked --bin jarvis --target "$TARGET"
      - name: Check the version against the tag
        if: github.ref_type == 'tag'
        run: test "$("$BINARY" --version)" = "jarvis ${GITHUB_REF_NAME#v}"
      - name: Deliver a rule outside the checkout
        run: |
          jarvis="$PWD/$BINARY"
          export JARVIS_HOME="$RUNNER_TEMP/base"
          git init --quiet "$RUNNER_TEMP/shop"
          cd "$RUNNER_TEMP/shop"
          "$jarvis" init --yes
          "$jarvis" rule add SHOP-001 --project shop --title "Count in cents" --invariant "money is whole cents."
          "$jarvis" context . | grep SHOP-001
      - uses: actions/upload-artifact@v6
        with:
          name: binary-${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  # All packages are made on Linux, where the code that makes them is tested.
  package:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - uses: actions/download-artifact@v7
        with:
          pattern: binary-*
          path: target/binaries
      - name: Package each binary
        run: |
          for binary in target/binaries/binary-*/jarvis*; do
            folder=$(dirname "$binary")
            chmod +x "$binary"
            cargo xtask dist --target "${folder##*/binary-}" --binary "$binary"
          done
      - uses: actions/upload-artifact@v6
        with:
          name: packages
          path: target/dist
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: packages
      - run: sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
