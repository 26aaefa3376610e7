#!/bin/bash
make 2&>/dev/null  #! misdirected-errors
make 2>&1 >/dev/null  #! misdirected-errors:hardening
make >/dev/null 2>&1
echo "write 2&>file"
