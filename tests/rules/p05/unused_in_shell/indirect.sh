#!/bin/bash
port_test=8001
name="port_$1"
echo "${!name}"
