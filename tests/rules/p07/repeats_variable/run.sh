#!/bin/sh
. ./paths.sh
ls "/srv/shop/data/rows"  #! repeats-variable
ls /srv/shop/database "$DATA"
