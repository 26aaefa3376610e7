#!/bin/sh
cd "$1"  #! unchecked-cd
cd "$2" || exit
make
