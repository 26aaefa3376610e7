def send_mail():
    pass
