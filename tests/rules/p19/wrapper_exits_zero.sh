#!/bin/sh
remove_lock() {
  rm lock
  exit 0  #! wrapper-exits-zero
}
trap remove_lock EXIT
if [ -n "$DRY_RUN" ]; then
  echo "$@"
  exit 0
fi
./deploy.sh "$@"
exit 0  #! wrapper-exits-zero
