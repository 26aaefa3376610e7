#!/bin/sh
echo -e 'a\tb'  #! echo-flag
/bin/echo -e 'a\tb'
echo -n a
