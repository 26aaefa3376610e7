#!/bin/sh
output=/tmp/report
date > "${output}" #! fixed-temp-name
curl -o /tmp/tool "$URL" #! fixed-temp-name
private=$(mktemp /tmp/report.XXXXXX)
date > "$private"
