def ask():
    if answer := input():
        return answer
    ask()  #! retry-result-lost


def visit(node):
    if not node:
        return
    visit(node.next)
