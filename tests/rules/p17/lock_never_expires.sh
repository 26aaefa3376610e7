#!/bin/sh
if test -e running; then
  exit 1
fi
touch running  #! lock-never-expires
touch stamp
make
rm running stamp
