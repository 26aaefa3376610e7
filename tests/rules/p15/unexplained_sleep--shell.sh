#!/bin/sh
sleep 5  #! unexplained-sleep
until ready; do sleep 5; done
