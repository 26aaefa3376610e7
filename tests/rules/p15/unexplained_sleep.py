from time import sleep

sleep(2)  #! unexplained-sleep
sleep(STARTUP_SECONDS)
sleep(0)
while not ready():
    sleep(2)
