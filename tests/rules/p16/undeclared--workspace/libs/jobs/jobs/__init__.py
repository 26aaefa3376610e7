import basics  #! undeclared
