#!/bin/sh
sudo chmod a+rw /etc/tool.conf #! chmod-for-everyone
mkdir -m 0777 /srv/site #! chmod-for-everyone
chmod 1777 /srv/drop
chmod o-w /srv/site
