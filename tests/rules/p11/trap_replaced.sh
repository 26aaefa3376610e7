#!/bin/bash
trap 'rm -f "$first"' EXIT
trap 'rm -f "$second"' 0  #! trap-replaced
trap 'rm -f "$second" "$third"' EXIT
