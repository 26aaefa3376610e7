import re

re.sub("a", "b", "A", re.I | re.M)  #! regex-flag-as-count
re.sub("a", "b", "A", flags=re.I)
