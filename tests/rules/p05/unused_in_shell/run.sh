#!/bin/bash
retries=3  #! unused-in-shell
RED=$(tput setaf 1)  #! unused-in-shell:hardening
colours=(red green)
shared=1
print_items() {
  local -n items="$1"
  local count=2  #! unused-in-shell
  local label="$2"  #! unused-in-shell:hardening
  echo "${items[@]}"
}
print_banner() { echo ready; }  #! unused-in-shell
set_result() {
  local -n target="$1"
  target=ready
}
set_result result
print_items colours
