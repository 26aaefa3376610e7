#!/bin/bash
while test ! -e ready; do  #! endless-poll
  sleep 1
done
until nc -z db 5432; do
  attempts=$((attempts + 1))
  [ "$attempts" -gt 5 ] && exit 1
  sleep 1
done
while true; do
  sleep 60
done
