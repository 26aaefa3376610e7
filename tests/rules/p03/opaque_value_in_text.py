def show(rows):
    print(map(str, rows))  #! opaque-value-in-text
    print(*map(str, rows))
    return f"{reversed(rows)}"  #! opaque-value-in-text
