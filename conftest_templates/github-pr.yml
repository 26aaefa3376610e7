name: upkeep pr

on:
  issue_comment:
    types: [created]
  workflow_dispatch:
    inputs:
      number:
        description: The pull request number
        required: true
      recipe:
        description: The command to run
        type: choice
        options: [review, simplify]

permissions: {}

jobs:
  pr:
    if: >-
      github.event_name == 'workflow_dispatch' || (
        github.event.issue.pull_request
        && contains(fromJSON('["/upkeep review", "/upkeep simplify"]'), github.event.comment.body)
        && contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
      )
    runs-on: ubuntu-latest
    timeout-minutes: 120
    concurrency: upkeep-pr-${{ inputs.number || github.event.issue.number }}
    permissions:
      actions: read
      checks: read
      contents: read  # --repair needs write
      pull-requests: write
      statuses: read
    env:
      INSTALL_SOURCE: "<install source>"
      LEDGER: pr
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      # <prepare>
      # <restore>
      # <agent>
      - name: Review or simplify the pull request
        env:
          GITHUB_TOKEN: ${{ github.token }}
          # <model>
          NUMBER: ${{ inputs.number || github.event.issue.number }}
          RECIPE: ${{ inputs.recipe || (github.event.comment.body == '/upkeep simplify' && 'simplify' || 'review') }}
        run: |
          # <seal>
          upkeep pr "$RECIPE" "$NUMBER" \
            --state="$RUNNER_TEMP/upkeep-state" --report="$RUNNER_TEMP/upkeep-report"
      # <keep>
      # <reports>
