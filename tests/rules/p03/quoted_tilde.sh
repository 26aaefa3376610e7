#!/bin/bash
mkdir -p "~/.tool"  #! quoted-tilde
[ -f "~/.toolrc" ] && exit  #! quoted-tilde
[ "$1" = "~/" ] && echo "~/.tool"
