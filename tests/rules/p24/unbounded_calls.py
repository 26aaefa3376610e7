import openai


def solve_task(task):
    while True:  #! unbounded-calls
        if openai.responses.create(input=task).output_text:
            break
    while True:
        print(openai.responses.create(input=input()))
