#!/bin/bash
count=0
ls | while read -r _; do count=1; done  #! lost-in-pipeline
echo "$count"
