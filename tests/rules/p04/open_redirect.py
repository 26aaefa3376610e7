from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme


def log_in(request):
    target = request.GET.get("next", "/")
    redirect(target)  #! open-redirect
    redirect(f"https://{target}/home")  #! open-redirect
    redirect(f"/search?q={target}")
    redirect(request.path)
    redirect(request.headers["Referer"])  #! open-redirect:hardening
    if url_has_allowed_host_and_scheme(url=target, allowed_hosts=None):
        redirect(target)
