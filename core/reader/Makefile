obj-$(CONFIG_READER) += cursor.o decode.o events.o features.o merge.o open.o pool.o replay.o
obj-$(CONFIG_READER_LIVE) += live.o
