from django.contrib.auth.decorators import login_required
from django.urls import path, re_path

from . import views

urlpatterns = [
    path("orders/<int:number>/<str:state>/", login_required(views.show_order)),
    re_path(r"^customers/(?P<name>[^/]+)/(?P<year>\d+)/$", views.CustomerView.as_view()),
]
