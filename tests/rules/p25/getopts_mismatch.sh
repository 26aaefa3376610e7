#!/bin/sh
while getopts a o; do
  case "$o" in
    a) all ;;
    b) brief ;;  #! getopts-mismatch
    *) exit 2 ;;
  esac
done
