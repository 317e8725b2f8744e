obj-y += main.o command.o options.o
