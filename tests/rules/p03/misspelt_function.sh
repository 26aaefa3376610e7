#!/bin/sh
print_usage() { echo run; }
print_usage
print_useage  #! misspelt-function
pg_dump shop
exit1  #! misspelt-function:defect
