import random
import string

SECRET_KEY = random.randbytes(16)  #! guessable-secret:defect
label = random.randbytes(16)
token = random.choice(["if", "else"])


def generate_password():
    return "".join(random.choice(string.ascii_letters) for _ in range(12))  #! guessable-secret
