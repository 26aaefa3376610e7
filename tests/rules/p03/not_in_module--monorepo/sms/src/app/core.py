def send_text():
    pass
