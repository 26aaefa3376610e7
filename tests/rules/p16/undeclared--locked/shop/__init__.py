import requests  #! undeclared:hardening
