#!/bin/bash
set -e
pg_dump shop | gzip > shop.gz  #! pipe-hides-failure
make 2>&1 | sudo tee build.log  #! pipe-hides-failure
curl -f "$URL" | jq -e .name
