def read_page(request, reply, text):
    page = request.GET["page"]
    print(int(page))  #! conversion-not-checked
    print(float(input("Age? ")))  #! conversion-not-checked
    print(int(reply.headers["Retry-After"]))  #! conversion-not-checked
    size = request.GET["size"]
    if size.isdigit():
        print(int(size), int(text))
    try:
        return int(request.GET["limit"])
    except ValueError:
        return 1
