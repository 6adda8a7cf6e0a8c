# The bot, on our own pin: it adapts graft_npu to each vLLM release.
name: main2main

on:
  schedule:
    - cron: "23 4 * * *"
  workflow_dispatch:

concurrency: main2main

permissions:
  contents: write
  pull-requests: write

jobs:
  adapt:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: pipx install ruff
      - uses: ./
        with:
          token: ${{ secrets.MAIN2MAIN_TOKEN || github.token }}
          arguments: |
            --title=Adapt to vLLM {to}
            --commit-subject=Adapt to vLLM {to}
            --format-with=ruff format
