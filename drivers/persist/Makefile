obj-$(CONFIG_PERSIST) += checkpoint.o device.o persist.o recover.o rebuild.o store.o
