import yaml  #! undeclared
