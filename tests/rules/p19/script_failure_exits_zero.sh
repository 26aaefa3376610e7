#!/bin/bash
[ -f "$1" ] || { echo "Error: no such file" >&2; exit; }  #! script-failure-exits-zero
test -f input || echo "Cannot read the input" && exit 0  #! script-failure-exits-zero:hardening
if [ $# -lt 2 ]; then
  echo "Usage: copy SOURCE TARGET"
  exit  #! script-failure-exits-zero:hardening
fi
if make; then
  echo "Error: the target exists"
else
  exit 0
fi
if ! make; then
  echo "Error: the build failed"
  exit 1
fi
exit 0
