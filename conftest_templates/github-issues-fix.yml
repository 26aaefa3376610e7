name: upkeep issues fix

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:
    inputs:
      number:
        description: The issue to fix, instead of the first in the queue

permissions: {}

jobs:
  issues-fix:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    concurrency: upkeep-issues
    permissions:
      contents: write
      issues: write
      pull-requests: write
    env:
      INSTALL_SOURCE: "<install source>"
      LEDGER: issues
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      # <prepare>
      # <restore>
      # <agent>
      - name: Fix an issue
        env:
          GITHUB_TOKEN: ${{ secrets.UPKEEP_GITHUB_TOKEN || github.token }}
          # <model>
          NUMBER: ${{ inputs.number }}
        run: |
          # <seal>
          upkeep issues fix ${NUMBER:+"$NUMBER"} \
            --state="$RUNNER_TEMP/upkeep-state" --report="$RUNNER_TEMP/upkeep-report"
      # <keep>
      # <reports>
