import basics
import httpx  #! undeclared:hardening
