row_limit = page_limit = time_limit = size_limit = retries = 1
