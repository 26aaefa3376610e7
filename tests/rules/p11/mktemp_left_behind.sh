#!/bin/bash
create_directory() {
  local directory=$(mktemp -d)
  echo "$directory"
}
leaked=$(mktemp)  #! mktemp-left-behind
sort names > "$leaked"
unprotected=$(mktemp)  #! mktemp-left-behind
sort names > "$unprotected" || exit 1
rm "${unprotected}"
