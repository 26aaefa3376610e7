#!/bin/sh
set -e
run_hook() {
  test -n "$HOOK" && "$HOOK"  #! success-exits-nonzero
}
run_optional_hook() {
  [ -n "$HOOK" ] && "$HOOK"
}
run_hook
run_optional_hook || true
[ -n "$VERBOSE" ] && echo "Built"  #! success-exits-nonzero
