def classify(answer, item):
    if answer == "y" or "yes":  #! constant-condition
        return 1
    if answer != 1 or item or answer != 2:  #! constant-condition
        return 2
    if item.size < item.size:  #! constant-condition:hardening
        return 3
    if answer != answer or answer == 1 or answer == 2:
        return answer or "unknown"
