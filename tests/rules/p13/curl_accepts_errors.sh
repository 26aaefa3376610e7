#!/bin/sh
curl -sL "$URL" | sudo bash  #! curl-accepts-errors
curl --header "Accept: text/plain" "$URL" > page.txt  #! curl-accepts-errors
curl -o page.txt "$URL"  #! curl-accepts-errors
curl -d a=1 "$URL" || exit 1  #! curl-accepts-errors
curl -d a=1 "$URL" || true
curl -s "$URL" || exit 1
curl -fo page.txt "$URL"
