#!/bin/bash
set -e
export FIRST="$(cat first)" || exit  #! declaration-hides-failure
export SECOND=$(cat second)  #! declaration-hides-failure
status=$?
export THIRD="$(cat third)"  #! declaration-hides-failure:hardening
export DIRECTORY="$(pwd)"
export COUNT=$((1 + 2))
