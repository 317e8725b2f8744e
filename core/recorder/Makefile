obj-$(CONFIG_RECORDER) += section.o options.o target.o plan.o rings.o lifecycle.o
obj-$(CONFIG_RECORD) += record.o record_output.o workload.o
obj-$(CONFIG_RESIDENT) += resident.o keys.o config.o config_text.o optional.o reload.o
obj-$(CONFIG_RESIDENT) += storage.o storage_output.o rescue.o
