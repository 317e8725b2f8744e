obj-$(CONFIG_ARM_PMU) += pmu.o
obj-$(CONFIG_ARM_REGISTERS) += registers.o
obj-$(CONFIG_CORESIGHT) += coresight.o
