from django.db import connection


def run_query(statement, values=()):
    with connection.cursor() as cursor:
        cursor.execute(statement, values)


def build_filter(term):
    return "name = %s", [term]


class Repository:
    def search(self, term):
        connection.cursor().execute(f"SELECT * FROM orders WHERE name LIKE '%{term}%'")  #! sql-injection


class OrderRepository(Repository):
    pass
