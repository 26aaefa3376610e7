#!/bin/bash
echo 'a b' | sudo tee -a /etc/hosts  #! unguarded-append
[ -f ~/.bashrc ] && echo 'umask 027' >> ~/.bashrc  #! unguarded-append
echo a > /etc/new.conf
echo b >> /etc/new.conf
sed -i /^a/d /etc/edited.conf
echo a >> /etc/edited.conf
echo started >> /etc/tool/run.log
case $1 in
  remove) sed -i /a/d /etc/list ;;
  add) echo a >> /etc/list ;;  #! unguarded-append
esac
if [ "$1" = remove ]; then
  sed -i /a/d /etc/sources
elif grep -q a /etc/mirrors; then
  exit
else
  echo a >> /etc/sources  #! unguarded-append
  echo a >> /etc/mirrors
fi
