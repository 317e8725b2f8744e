obj-$(CONFIG_TRANSFER) += bytes.o coder.o line.o mixer.o rows.o sha256.o
obj-$(CONFIG_SEND) += pack.o sender.o send.o
obj-$(CONFIG_RECV) += assemble.o deliver.o dialog.o fetch.o inbox.o recv.o scan.o serial.o
obj-$(CONFIG_RECV) += terminal.o unpack.o
obj-$(CONFIG_SEND_VERB) += verb.o
