obj-$(CONFIG_SYMBOL_TABLES) += elf.o image.o kernel.o lookup.o table.o
obj-$(CONFIG_SYMBOLS) += cache.o cache_kernel.o command.o sysroot.o
obj-$(CONFIG_KALLSYMS) += carry.o
