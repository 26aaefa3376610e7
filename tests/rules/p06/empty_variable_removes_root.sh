#!/bin/sh
rm -rf "$1/"*  #! empty-variable-removes-root
rm -rf "${1:?}/"*
