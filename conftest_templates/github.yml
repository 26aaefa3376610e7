name: upkeep

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      security-events: write
    env:
      INSTALL_SOURCE: "<install source>"
      LEDGER: audit
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # <prepare>
      # <restore>
      - name: Audit
        run: upkeep audit --upkeep-state="$RUNNER_TEMP/upkeep-cache" --upkeep-report="$RUNNER_TEMP/upkeep-report"
      # <keep>
      # <reports>
      # Code scanning is free for public repositories. Remove that condition if your private repository has it.
      - name: Upload the findings to code scanning
        if: ${{ !cancelled() && github.event_name == 'push' && !github.event.repository.private }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/upkeep-report/upkeep.sarif
          category: upkeep
