#!/bin/bash
body=$(sudo -E curl -fsSL "$URL")  #! download-without-timeout
wget "$URL"  #! download-without-timeout
wget -T 5 "$URL"
command -v curl
curl --version
timeout 30 curl "$URL"
flags=(-s --max-time 5)
curl "${flags[@]}" "$URL"
