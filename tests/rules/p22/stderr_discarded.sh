#!/bin/sh
stop_script() { echo "$1" >&2; exit 1; }
cp first second 2>/dev/null || stop_script "Cannot copy"  #! stderr-discarded
cp first second 2>/dev/null || true
git rev-parse HEAD >/dev/null 2>&1 || stop_script "No repository"
if ! tar xf archive.tar >/dev/null 2>&1; then  #! stderr-discarded
  exit 1
fi
if mkdir output && touch output/lock 2>/dev/null; then
  make
else
  exit 1
fi
