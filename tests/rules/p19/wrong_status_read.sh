#!/bin/bash
if ! make; then
  exit $?  #! wrong-status-read
fi
if ! make; then
  undo
  exit $?
else
  exit $?
fi
make | tee build.log
if [ $? -ne 0 ]; then exit 1; fi  #! wrong-status-read:hardening
make || exit $?
