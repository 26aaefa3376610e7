#!/bin/sh
cd /Users/alice/site  #! personal-path
cd "/home/$USER/site"
# cd /home/alice/site
