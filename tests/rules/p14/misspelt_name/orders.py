#! depends-on-names
def recieve_order(adress):  #! misspelt-name:hardening
    return recieve_order(external.seperator)


class Order:
    delimeter = ","  #! misspelt-name:hardening
    writeable = True

    def comparision(self):
        return self.delimeter


def _split(text, seperator):  #! misspelt-name
    ambigous_items = text.split(seperator)  #! misspelt-name
    return ambigous_items
