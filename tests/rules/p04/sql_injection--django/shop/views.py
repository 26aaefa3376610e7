from django.db.models.expressions import RawSQL
from django.views import View
from rest_framework.views import APIView

from shop import services
from shop.models import Order
from shop.queries import build_filter, run_query


def show_order(request, number, state):
    Order.objects.raw(f"SELECT * FROM orders WHERE id = {number}")
    Order.objects.raw(f"SELECT * FROM orders WHERE state = '{state}'")  #! sql-injection
    Order.objects.extra(where=[f"state = '{request.GET['state']}'"])  #! sql-injection
    Order.objects.extra(where=["state = %s"], params=[state])
    Order.objects.annotate(total=RawSQL(request.POST.get("total"), []))  #! sql-injection
    Order.objects.raw(f"SELECT * FROM orders WHERE owner = {request.user.id}")


class CustomerView(View):
    def get(self, request, name, year):
        Order.objects.raw(f"SELECT * FROM orders WHERE year = {year}")
        return self.find_orders(name)

    def find_orders(self, customer):
        Order.objects.raw(f"SELECT * FROM orders WHERE name = '{self.kwargs['name']}'")  #! sql-injection
        return Order.objects.raw(f"SELECT * FROM orders WHERE name = '{customer}'")  #! sql-injection


class SearchView(APIView):
    def post(self, request):
        services.search_orders(request.data["term"])
        run_query(f"SELECT * FROM orders ORDER BY {request.query_params['order']}")  #! sql-injection
        clause, values = build_filter(request.data["term"])
        run_query(f"SELECT * FROM orders WHERE {clause}", values)
