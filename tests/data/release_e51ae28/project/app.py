
print(1)
