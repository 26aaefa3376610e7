#!/bin/bash
make
if [ $? -ne 0 ]; then undo; fi
set -e
make
if [ "$?" != 0 ]; then undo; fi  #! status-test-unreachable
output=$(make)
if test $? -ne 0; then undo; fi  #! status-test-unreachable
make || true
if [ $? -ne 0 ]; then undo; fi
build_project() {
  make
  if [[ $? -gt 0 ]]; then undo; fi  #! status-test-unreachable:hardening
}
