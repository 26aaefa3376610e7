from engines.web import fetch_traits
from engines.web import get_web_url  #! unused-import

PAGE_SIZE = 10
