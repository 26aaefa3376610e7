import celery  #! undeclared:hardening
