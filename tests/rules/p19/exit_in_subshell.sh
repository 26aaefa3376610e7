#!/bin/sh
cd build || (echo "No directory" >&2; exit 1)  #! exit-in-subshell
cd build || (echo "No directory" >&2 && exit 1)  #! exit-in-subshell
cd build || { echo "No directory" >&2; exit 1; }
make || (echo "No target" >&2; exit 1)
