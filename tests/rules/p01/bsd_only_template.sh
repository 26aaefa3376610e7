#!/bin/sh
mktemp -t report  #! bsd-only-template
mktemp -t report.XXXXXX
mktemp -d || mktemp -dt report
