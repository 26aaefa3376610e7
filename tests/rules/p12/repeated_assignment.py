def configure(server, host, port):
    server.host = host
    server.port = port
    server.host = host  #! repeated-assignment
    server.start()
    server.port = port
