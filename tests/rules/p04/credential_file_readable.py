def save_token(token_file, token):
    token_file.write_text(token)  #! credential-file-readable


def save_private_token(token_file, token):
    token_file.touch(0o600)
    token_file.write_text(token)
