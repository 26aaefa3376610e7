#!/bin/sh
DATA=/srv/shop/data
