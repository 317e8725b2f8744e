/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the real drivers show in sysfs, as "DIRECTORY/FILE=TEXT". The module is never unloaded. */
#pragma once

static const char *const pt_files[] = {"format/pt=config:0",
				       "format/cyc=config:1",
				       "format/pwr_evt=config:4",
				       "format/mtc=config:9",
				       "format/tsc=config:10",
				       "format/noretcomp=config:11",
				       "format/ptw=config:12",
				       "format/branch=config:13",
				       "format/mtc_period=config:14-17",
				       "format/cyc_thresh=config:19-22",
				       "format/psb_period=config:24-27",
				       "caps/mtc=1",
				       "caps/mtc_periods=249",
				       "caps/psb_cyc=1",
				       "caps/psb_periods=3f",
				       "caps/cycle_thresholds=3fff",
				       "caps/ptwrite=0",
				       "caps/topa_multiple_entries=1",
				       "caps/power_event_trace=0",
				       "max_nonturbo_ratio=20",
				       NULL};

static const char *const etm_files[] = {
	"format/branch_broadcast=config:8",  "format/cycacc=config:12",
	"format/contextid=config:14",        "format/contextid1=config:14",
	"format/contextid2=config:15",       "format/timestamp=config:28",
	"format/retstack=config:29",         "format/sinkid=config2:0-31",
	"events/autofdo=configid=0x5d2c1a7", "sinks/tmc_etr0=0x1234abcd",
	"sinks/tmc_etf0=0x55aa55aa",         NULL};

static const char *const etm3_registers[] = {"mgmt/etmccer=0x34c01ac2", "mgmt/etmidr=0x411cf312",
					     NULL};

static const char *const etm4_registers[] = {
	"trcidr/trcidr0=0x28000ea1", "trcidr/trcidr1=0x4100f403", "trcidr/trcidr2=0x488",
	"trcidr/trcidr8=0x0",        "mgmt/trcauthstatus=0xcc",   NULL};

static const char *const ete_registers[] = {"trcidr/trcidr0=0x28000ea1",
					    "trcidr/trcidr1=0x4100fff0",
					    "trcidr/trcidr2=0x488",
					    "trcidr/trcidr8=0x0",
					    "mgmt/trcauthstatus=0xcc",
					    "mgmt/trcdevarch=0x47705a13",
					    NULL};

struct text_file {
	struct kobj_attribute attribute;
	const char *text;
};

static ssize_t show_text(struct kobject *object, struct kobj_attribute *attribute, char *page)
{
	return sysfs_emit(page, "%s\n", container_of(attribute, struct text_file, attribute)->text);
}

/* The files of one directory stand together. */
static int add_files(struct kobject *top, const char *const *lines)
{
	struct kobject *directory = NULL;

	for (; *lines; lines++) {
		struct text_file *file = kzalloc(sizeof(*file), GFP_KERNEL);
		char *text = kstrdup(*lines, GFP_KERNEL), *name = strsep(&text, "=");
		char *folder = strchr(name, '/') ? strsep(&name, "/") : NULL;

		if (folder && (!directory || strcmp(kobject_name(directory), folder)))
			directory = kobject_create_and_add(folder, top);
		*file = (struct text_file){{{name, 0444}, show_text}, text};
		if (sysfs_create_file(folder ? directory : top, &file->attribute.attr))
			return -EIO;
	}
	return 0;
}

static int describe_in_sysfs(struct kobject *top)
{
	const char *const *registers[] = {etm3_registers, etm4_registers, ete_registers};
	int cpu, error = add_files(top, IS_PT ? pt_files : etm_files);

	for (cpu = 0; !IS_PT && !error && cpu < nr_cpu_ids; cpu++)
		error = add_files(kobject_create_and_add(kasprintf(GFP_KERNEL, "cpu%d", cpu), top),
				  registers[version - 3]);
	return error;
}
