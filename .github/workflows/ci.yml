name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    # The packages in scripts/system-packages are Debian's, and the tag is the minimum Rust version.
    container:
      image: rust:1.95-bookworm
      # The tests need both clocks, and Docker's default filter refuses perf_event.
      options: --privileged
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: echo 2 > /proc/sys/kernel/perf_event_paranoid
      - run: rustup component add clippy rustfmt
      - run: .ci/run
