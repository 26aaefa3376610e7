#!/usr/bin/env bash -e  #! broken-shebang
make
