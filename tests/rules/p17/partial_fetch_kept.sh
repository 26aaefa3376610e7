#!/bin/sh
if test ! -f sdk.tgz; then
  wget -O sdk.tgz "$URL"  #! partial-fetch-kept
fi
curl -o latest.tgz "$URL"
