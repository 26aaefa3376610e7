#!/bin/sh
cat <<EOF
Usage: x
  -a  All
  -b  Brief  #! option-only-in-help
  -c  Count
EOF
while getopts ac o; do
  case "$o" in
    a) all ;;
    c) count ;;
  esac
done
