#!/bin/sh
cat names | sort > names  #! input-emptied-first
tr a b < names > names  #! input-emptied-first
grep names other > names
sort names > sorted && cat sorted > names
