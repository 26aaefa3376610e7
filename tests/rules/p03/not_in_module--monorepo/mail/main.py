from app.core import send_mail
from app.core import send_text  #! not-in-module
