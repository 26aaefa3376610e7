#!/bin/bash
mkdir /opt/first  #! unguarded-create
ln -s /opt/tool /usr/bin/  #! unguarded-create
id tool || useradd tool
[ ! -e /opt/second ] && mkdir /opt/second
test ! -e /opt/third && mkdir /opt/third
mkdir /opt/fourth || true
work=$(mktemp -d)
mkdir "$work/output"
