#!/bin/sh
target_dir=/srv
ls "$target_dir" "$targetdir"  #! misspelt-variable
echo "${verbose:-}" "$verbose"
