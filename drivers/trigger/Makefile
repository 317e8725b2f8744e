obj-$(CONFIG_TRIGGER_KMSG) += kmsg.o
obj-$(CONFIG_TRIGGER_KWORK) += kwork.o
obj-$(CONFIG_TRIGGER_TIMER) += timer.o
obj-$(CONFIG_TRIGGER_CPU) += cpu.o
obj-$(CONFIG_TRIGGER_PRESSURE) += pressure.o
obj-$(CONFIG_TRIGGER_EVENT) += event.o
obj-$(CONFIG_TRIGGER_MARK) += mark.o
