API = "http://10.0.4.17:8080"  #! private-host
LOCAL = "http://127.0.0.1"
PUBLIC = "http://172.32.0.1"
