from threading import Thread, Timer


class Worker:
    def run(self):
        print(self)

    def create_target(self):
        return self.run

    def start(self):
        Thread(target=self.run()).start()  #! target-called-at-once
        Timer(1, self.run()).start()  #! target-called-at-once
        Thread(target=self.create_target()).start()
