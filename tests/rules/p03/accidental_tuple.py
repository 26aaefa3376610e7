# fmt: off
def configure(server, host):
    server.host = host,  #! accidental-tuple
    server.hosts = (host,)
