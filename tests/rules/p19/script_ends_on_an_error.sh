#!/bin/sh
make || echo "Build failed"
if make test; then
  echo "Done"
else
  echo "Error: the tests failed" >&2  #! script-ends-on-an-error
fi
