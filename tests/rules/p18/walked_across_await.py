class Hub:
    def __init__(self):
        self.peers = {}

    def remove_peer(self, name):
        del self.peers[name]

    async def broadcast(self):
        for peer in self.peers.values():  #! walked-across-await
            await peer.send()
        for peer in list(self.peers.values()):
            await peer.send()
