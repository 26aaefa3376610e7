#!/bin/sh
show() {
  echo "Usage: x $mode"
  echo "  -a  All"
  echo "  -b  Brief"
}
case "$1" in
  -a) all ;;
  -b) brief ;;
  -c) count ;;  #! option-not-in-help
  --daily) mode="--daily" ;;
  -h) show ;;
esac
