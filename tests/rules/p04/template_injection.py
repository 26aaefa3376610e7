import jinja2
from flask import render_template_string, request
from jinja2.sandbox import SandboxedEnvironment


def greet_user():
    name = request.args.get("name", "")
    render_template_string(f"Hello {name}")  #! template-injection
    jinja2.Environment().from_string(name)  #! template-injection
    SandboxedEnvironment().from_string(name)
    render_template_string("Hello {{ name }}", name=name)
