from zope.interface import Interface


class Lock:
    def __exit__(self):  #! broken-class
        pass


class ISized(Interface):
    def __len__():
        pass
