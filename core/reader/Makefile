obj-$(CONFIG_READER) += cursor.o decode.o events.o extract.o features.o merge.o open.o
obj-$(CONFIG_READER) += pool.o replay.o
obj-$(CONFIG_READER_LIVE) += live.o
