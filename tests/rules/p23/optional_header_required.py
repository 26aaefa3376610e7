def read_headers(reply):
    size = reply.headers["Content-Length"]  #! optional-header-required
    if "ETag" in reply.headers:
        return reply.headers["ETag"]
    reply.headers["Content-Type"] = "text/plain"
    return size, reply.headers["Location"]
