#!/bin/sh
sed -i 's/a/b/' notes  #! gnu-only
sed -i.bak 's/a/b/' notes
if [ "$(uname)" = Linux ]; then stat -c %s notes; fi
