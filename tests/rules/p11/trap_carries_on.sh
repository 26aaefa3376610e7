#!/bin/bash
remove_output() {
  rm -f output
}
trap remove_output SIGINT  #! trap-carries-on
trap 'remove_output; exit 1' TERM
