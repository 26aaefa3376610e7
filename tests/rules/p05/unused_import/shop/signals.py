from django.dispatch import receiver


@receiver("saved")
def log_save(sender):
    print(sender)
