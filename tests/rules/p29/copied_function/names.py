def list_names(text, limit):
    rows = text.split(",")
    rows.sort(key=len)
    if not rows:
        return []
    return rows[:limit]
