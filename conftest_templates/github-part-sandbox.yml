- name: Install the sandbox
  run: |
    sudo apt-get update -qq
    sudo apt-get install -qq bubblewrap
    sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
# Adapt this to your project: validation commands have no network, so they cannot install dependencies.
- name: Install the project's dependencies
  if: ${{ hashFiles('pyproject.toml', 'setup.py') != '' }}
  run: pip install --quiet --editable . pytest
