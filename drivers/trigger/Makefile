obj-$(CONFIG_TRIGGER_KMSG) += kmsg.o
