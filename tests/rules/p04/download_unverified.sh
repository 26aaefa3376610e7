#!/bin/sh
curl -fsS http://get.example.org/install | sudo sh #! download-unverified:defect
wget --no-check-certificate "$URL" #! download-unverified
curl -fsS http://api.example.org/status | python3 -m json.tool
curl -k https://localhost:8443/health
