#!/bin/bash
fixed=/srv/data
[ -z $1 ] && exit 2  #! unquoted-variable
test $2 = go && exit 3  #! unquoted-variable
sudo rm -r $3/cache  #! unquoted-variable
[[ -z $1 ]] && exit 2
rm -r $fixed "$1"
echo $1
