#!/bin/sh
mysql -u shop -p"$DB_PASS" #! password-on-command-line
docker login -u ci --password "$TOKEN" #! password-on-command-line
docker run -p "$PORT" shop
mysql -p "$DATABASE"
