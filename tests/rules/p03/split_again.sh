#!/bin/bash
./server $*  #! split-again
cd $(dirname "$0") || exit  #! split-again
./server "$@" $(cat options)
