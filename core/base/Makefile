drain-y += text.o error.o sys.o cpus.o parse.o files.o trace_field.o
obj-y += kmsg.o socket.o memory.o counter.o buildid.o spawn.o watcher.o worker.o configured_out.o
