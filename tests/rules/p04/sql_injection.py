import sqlite3
import sys
from string import Template

from flask import Flask, abort, request
from psycopg import sql
from sqlalchemy import text

app = Flask(__name__)
db = sqlite3.connect("shop.db")
TABLE = "orders"
COLUMNS = {"date": "created_at", "total": "total"}


def build_strings():
    name = request.args["name"]
    db.execute(f"SELECT {name} FROM orders")  #! sql-injection
    db.execute("SELECT id FROM orders WHERE name = '%s'" % name)  #! sql-injection
    db.execute("SELECT id FROM orders WHERE name = '%(n)s'" % {"n": name})  #! sql-injection
    db.execute("SELECT id FROM orders WHERE name = '{n}'".format(n=name.strip()))  #! sql-injection
    db.execute("SELECT id FROM orders WHERE name = '" + name + "'")  #! sql-injection
    db.execute(" ".join(["SELECT id FROM orders ORDER BY", name]))  #! sql-injection
    db.execute(Template("SELECT $c FROM orders").substitute(c=name))  #! sql-injection
    db.execute("SELECT COLUMN FROM orders".replace("COLUMN", name))  #! sql-injection
    db.execute(text(f"SELECT id FROM orders WHERE id IN ({name})"))  #! sql-injection
    db.execute(request.get_json()["query"])  #! sql-injection


def accumulate_strings():
    query = "SELECT id FROM orders WHERE 1"
    clauses = []
    for column, term in request.args.items():
        query += f" AND {column} = ?"
        clauses.append(f"name = '{term}'")
    db.execute(query)  #! sql-injection
    db.execute("SELECT id FROM orders WHERE " + " AND ".join(clauses))  #! sql-injection


def use_parameters(task):
    name = request.args["name"]
    identifiers = request.args.getlist("id")
    marks = ", ".join("?" for _ in identifiers)
    changes = {"name": name}
    assignments = ", ".join(f"{column} = ?" for column in changes)
    db.execute(f"SELECT id FROM {TABLE} WHERE name = ?", [name])
    db.execute(f"DELETE FROM {TABLE} WHERE id IN ({marks})", identifiers)
    db.execute(f"UPDATE {TABLE} SET {assignments}", list(changes.values()))
    db.execute(f"SELECT id FROM orders LIMIT {int(name)} OFFSET {request.args.get('n', type=int)}")
    db.execute("SELECT id FROM orders LIMIT %d" % name)
    db.execute(f"SELECT id FROM orders ORDER BY {COLUMNS[name]}, {COLUMNS.get(name, 'id')}")
    db.execute(sql.SQL("SELECT {} FROM orders").format(sql.Identifier(name)))
    task.execute(f"greet {name}")


def check_allowlists():
    column = request.args["column"]
    if column in COLUMNS:
        db.execute(f"SELECT {column} FROM orders")
    else:
        db.execute(f"SELECT {column} FROM orders")  #! sql-injection
    direction = request.args["direction"]
    if direction.lower() not in ("asc", "desc"):
        direction = "asc"
    limit = request.args["limit"]
    if not limit.isdigit():
        abort(400)
    db.execute(f"SELECT id FROM orders ORDER BY id {direction} LIMIT {limit}")


def check_optional_values():
    column = request.args.get("column")
    if column:
        if column not in COLUMNS:
            abort(400)
    limit = request.args["limit"]
    try:
        limit = int(limit)
    except ValueError:
        abort(400)
    db.execute(f"SELECT {column} FROM orders LIMIT {limit}")
    offset = request.args["offset"]
    try:
        offset = int(offset)
    except ValueError:
        pass
    db.execute(f"SELECT id FROM orders OFFSET {offset}")  #! sql-injection


def check_each_element():
    columns = request.args.getlist("column")
    for column in columns:
        if column not in COLUMNS:
            abort(400)
    db.execute(f"SELECT {', '.join(columns)} FROM orders")  #! sql-injection:hardening


def check_presence_only():
    column = request.args.get("column")
    if not column or len(column) > 100:
        return
    db.execute(f"SELECT {column} FROM orders")  #! sql-injection


def check_with_unknown_validator(is_valid):
    column = request.args["column"]
    if is_valid(column):
        db.execute(f"SELECT {column} FROM orders")  #! sql-injection:hardening


@app.route("/orders/<int:number>/<state>")
def show_order(number, state):
    db.execute(f"SELECT id FROM orders WHERE id = {number}")
    db.execute(f"SELECT id FROM orders WHERE state = '{state}'")  #! sql-injection


def read_other_origins(table, limit: int, statement):
    db.execute(f"SELECT id FROM {table}")  #! sql-injection:hardening
    db.execute(f"SELECT id FROM {sys.argv[1]}")  #! sql-injection:hardening
    db.execute(f"SELECT id FROM orders LIMIT {limit}")
    db.execute(statement)
