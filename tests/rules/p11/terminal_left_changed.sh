#!/bin/sh
tput civis  #! terminal-left-changed
tput cnorm
