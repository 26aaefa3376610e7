#!/bin/sh
echo "Error: first" >&2
echo "Error: second"  #! script-diagnostic-on-stdout
>&2 echo "Error: third"
make || echo "Error: fourth" >&2
{
  echo "Error: fifth"
} >&2
echo "Warning: sixth" | logger
echo "::error::seventh"
make || { echo "Cannot build"; exit 1; }  #! script-diagnostic-on-stdout
