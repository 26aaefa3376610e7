import ast

from flask import request


def calculate(formula, model):
    eval(request.form["formula"])  #! data-evaluated
    exec(compile(request.data, "<request>", "exec"), {})  #! data-evaluated
    eval(formula)  #! data-evaluated:hardening
    eval("1 + 1")
    ast.literal_eval(request.form["formula"])
    model.eval(formula)
