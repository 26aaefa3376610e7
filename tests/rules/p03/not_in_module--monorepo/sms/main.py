from app.core import send_text
from app.core import send_mail  #! not-in-module
