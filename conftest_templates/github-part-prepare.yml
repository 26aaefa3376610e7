- uses: actions/setup-python@v6
  with:
    python-version: "3.15"
- name: Install pytest-upkeep
  run: |
    python -m venv "$RUNNER_TEMP/upkeep-venv"
    "$RUNNER_TEMP/upkeep-venv/bin/pip" install --quiet "$INSTALL_SOURCE"
    sudo ln -s "$RUNNER_TEMP/upkeep-venv/bin/upkeep" /usr/local/bin/upkeep
