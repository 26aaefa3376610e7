- id: upkeep
  name: upkeep
  description: Audit the files that are being committed.
  entry: upkeep audit -q --pre-commit
  args: [--]  # so that no file's name is taken for an option
  language: python
  types: [text]
  always_run: true  # a commit that only deletes a file can break its importers
  # One run writes the ledger at a time, and it spreads its own work over the cores.
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
