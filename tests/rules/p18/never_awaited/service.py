import asyncio

from storage import flush


class Service:
    async def connect(self):
        pass

    async def stop(self):
        flush()  #! never-awaited
        self.connect()  #! never-awaited
        asyncio.sleep(1)  #! never-awaited
        if flush():  #! never-awaited
            print(flush()[0])  #! never-awaited
        rows = flush()
        rows.append(2)  #! never-awaited

    async def start(self):
        await flush()
        asyncio.create_task(self.connect())
        pending = flush()
        return await pending
