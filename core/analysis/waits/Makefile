obj-$(CONFIG_WAITS) += decode.o frozen.o threads.o tracker.o offcpu.o
obj-$(CONFIG_WAITS) += explain.o subject.o rounds.o steps.o walk.o awaited.o timeline.o
obj-$(CONFIG_WAITS) += evidence.o objects.o function.o judge.o judge_cpu.o sentence.o
