class Server:
    host = "a"
    port = 1
    port = port + 1
    host = "b"  #! repeated-key
