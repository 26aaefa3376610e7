#!/bin/sh
show_options() { echo "Usage: run [-q]"; exit 0; }
exit_with_usage() { echo "Usage: run [-q]"; exit "$1"; }
case "$1" in
  -h) show_options ;;
  *) show_options ;;  #! bad-usage-exits-zero
esac
case "$2" in
  -*) echo "usage: run"; exit ;;  #! bad-usage-exits-zero
  *) exit_with_usage 2 ;;
esac
