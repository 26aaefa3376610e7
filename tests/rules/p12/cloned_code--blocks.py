def start_server(server):
    server.load(1)
    server.load(2)
    server.load(3)
    server.load(4)
    server.load(5)
    server.load(6)
    server.load(7)
    server.load(8)
    server.load(9)
    server.load(10)
    server.start()


def restart_server(server):
    server.stop()
    server.load(1)  #! cloned-code
    server.load(2)
    server.load(3)
    server.load(4)
    server.load(5)
    server.load(6)
    server.load(7)
    server.load(8)
    server.load(9)
    server.load(10)
