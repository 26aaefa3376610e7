#!/bin/bash
[ ! -e "$tool" ] && ln -s "$tool" /bin/tool  #! guard-tests-the-source
test ! -e "$tool" && ln -s "${tool}" /bin/tool  #! guard-tests-the-source
! test -f "$tool" && cp "$tool" /bin/tool  #! guard-tests-the-source
[[ -e $tool ]] || mv "$tool" /bin/tool  #! guard-tests-the-source
if [ ! -e "$tool" ]; then
  ln -s "$tool" /bin/tool  #! guard-tests-the-source
fi
if [ ! -e "$tool" ]; then
  make "$tool"
  cp "$tool" /bin/tool
fi
[ -e "$tool" ] && cp "$tool" /bin/tool
test ! -e /bin/tool && ln -s "$tool" /bin/tool
