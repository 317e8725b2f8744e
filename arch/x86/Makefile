obj-$(CONFIG_X86_PMU) += pmu.o
obj-$(CONFIG_X86_LBR) += lbr.o
obj-$(CONFIG_X86_REGISTERS) += registers.o
obj-$(CONFIG_INTEL_PT) += intel_pt.o
