name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      # The checkout belongs to the runner, and the container's root installs from it with git.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
        env:
          NETMEND_DATA: ""  # The real traces are not in the repository.
