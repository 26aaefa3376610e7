async def flush():
    return [1]
