async def fetch_token(session):
    body = await session.post("/token").json()
    if "error" in body:
        raise RuntimeError(body["error"])
    return body["token"]  #! response-key-assumed


def fetch_name(session):
    try:
        return session.get("/user").json()["name"]
    except KeyError:
        return None
