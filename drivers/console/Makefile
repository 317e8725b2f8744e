obj-$(CONFIG_CONSOLE) += captures.o client.o ctl.o dispatch.o line.o socket.o status.o tty.o verbs.o
