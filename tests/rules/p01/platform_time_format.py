def format_day(day):
    short = day.strftime("%-d %B")  #! platform-time-format
    return short, day.strftime("%d %%s")
