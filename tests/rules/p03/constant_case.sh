#!/bin/sh
case mode in  #! constant-case
  fast) make -j ;;
esac
case HEAD in
  "$1"*) echo HEAD ;;
esac
