"""Notes the ops that run, fused ones included, without changing what runs."""

from oprack.pack.runtime import Interceptor


class Observer(Interceptor):
    only_observes = True

    def __init__(self):
        self.seen = []

    def intercept(self, call, inputs):
        self.seen.append(call.op.name)
        return self.proceed(call, inputs)
