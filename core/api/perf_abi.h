/*
 * The kernel's perf_event interface, under its own names. A vendor toolchain's headers may be
 * years older than the features that mrec probes for, so mrec does not use them.
 */
#pragma once

#include "core/api/base.h"

enum {
	PERF_TYPE_HARDWARE,
	PERF_TYPE_SOFTWARE,
	PERF_TYPE_TRACEPOINT,
	PERF_TYPE_HW_CACHE,
	PERF_TYPE_RAW,
	PERF_TYPE_BREAKPOINT,
};

#define PERF_PMU_TYPE_SHIFT 32 /* a hardware or cache config may name its PMU up here */

enum {
	PERF_COUNT_HW_CPU_CYCLES,
	PERF_COUNT_HW_INSTRUCTIONS
};
enum {
	PERF_COUNT_SW_CPU_CLOCK,
	PERF_COUNT_SW_TASK_CLOCK,
	PERF_COUNT_SW_DUMMY = 9
};

#define PERF_SAMPLE_IP             (1ULL << 0)
#define PERF_SAMPLE_TID            (1ULL << 1)
#define PERF_SAMPLE_TIME           (1ULL << 2)
#define PERF_SAMPLE_ADDR           (1ULL << 3)
#define PERF_SAMPLE_READ           (1ULL << 4)
#define PERF_SAMPLE_CALLCHAIN      (1ULL << 5)
#define PERF_SAMPLE_ID             (1ULL << 6)
#define PERF_SAMPLE_CPU            (1ULL << 7)
#define PERF_SAMPLE_PERIOD         (1ULL << 8)
#define PERF_SAMPLE_STREAM_ID      (1ULL << 9)
#define PERF_SAMPLE_RAW            (1ULL << 10)
#define PERF_SAMPLE_BRANCH_STACK   (1ULL << 11)
#define PERF_SAMPLE_REGS_USER      (1ULL << 12)
#define PERF_SAMPLE_STACK_USER     (1ULL << 13)
#define PERF_SAMPLE_WEIGHT         (1ULL << 14)
#define PERF_SAMPLE_DATA_SRC       (1ULL << 15)
#define PERF_SAMPLE_IDENTIFIER     (1ULL << 16)
#define PERF_SAMPLE_TRANSACTION    (1ULL << 17)
#define PERF_SAMPLE_REGS_INTR      (1ULL << 18)
#define PERF_SAMPLE_PHYS_ADDR      (1ULL << 19)
#define PERF_SAMPLE_AUX            (1ULL << 20)
#define PERF_SAMPLE_CGROUP         (1ULL << 21)
#define PERF_SAMPLE_DATA_PAGE_SIZE (1ULL << 22)
#define PERF_SAMPLE_CODE_PAGE_SIZE (1ULL << 23)
#define PERF_SAMPLE_WEIGHT_STRUCT  (1ULL << 24)

#define PERF_SAMPLE_BRANCH_USER       (1ULL << 0)
#define PERF_SAMPLE_BRANCH_KERNEL     (1ULL << 1)
#define PERF_SAMPLE_BRANCH_HV         (1ULL << 2)
#define PERF_SAMPLE_BRANCH_ANY        (1ULL << 3)
#define PERF_SAMPLE_BRANCH_ANY_CALL   (1ULL << 4)
#define PERF_SAMPLE_BRANCH_ANY_RETURN (1ULL << 5)
#define PERF_SAMPLE_BRANCH_IND_CALL   (1ULL << 6)
#define PERF_SAMPLE_BRANCH_ABORT_TX   (1ULL << 7)
#define PERF_SAMPLE_BRANCH_IN_TX      (1ULL << 8)
#define PERF_SAMPLE_BRANCH_NO_TX      (1ULL << 9)
#define PERF_SAMPLE_BRANCH_COND       (1ULL << 10)
#define PERF_SAMPLE_BRANCH_CALL_STACK (1ULL << 11)
#define PERF_SAMPLE_BRANCH_IND_JUMP   (1ULL << 12)
#define PERF_SAMPLE_BRANCH_CALL       (1ULL << 13)
#define PERF_SAMPLE_BRANCH_NO_FLAGS   (1ULL << 14)
#define PERF_SAMPLE_BRANCH_NO_CYCLES  (1ULL << 15)
#define PERF_SAMPLE_BRANCH_TYPE_SAVE  (1ULL << 16)
#define PERF_SAMPLE_BRANCH_HW_INDEX   (1ULL << 17)
#define PERF_SAMPLE_BRANCH_PRIV_SAVE  (1ULL << 18)
#define PERF_SAMPLE_BRANCH_COUNTERS   (1ULL << 19)

#define PERF_FORMAT_TOTAL_TIME_ENABLED (1ULL << 0)
#define PERF_FORMAT_TOTAL_TIME_RUNNING (1ULL << 1)
#define PERF_FORMAT_ID                 (1ULL << 2)
#define PERF_FORMAT_GROUP              (1ULL << 3)
#define PERF_FORMAT_LOST               (1ULL << 4)

/* 128 bytes: the largest that perf 6.1 accepts in a file. */
struct perf_event_attr {
	u32 type;
	u32 size;
	u64 config;
	union {
		u64 sample_period;
		u64 sample_freq;
	};
	u64 sample_type;
	u64 read_format;
	u64 disabled : 1, inherit : 1, pinned : 1, exclusive : 1;
	u64 exclude_user : 1, exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1;
	u64 mmap : 1, comm : 1, freq : 1, inherit_stat : 1;
	u64 enable_on_exec : 1, task : 1, watermark : 1, precise_ip : 2;
	u64 mmap_data : 1, sample_id_all : 1, exclude_host : 1, exclude_guest : 1;
	u64 exclude_callchain_kernel : 1, exclude_callchain_user : 1, mmap2 : 1;
	u64 comm_exec : 1, use_clockid : 1, context_switch : 1, write_backward : 1;
	u64 namespaces : 1, ksymbol : 1, bpf_event : 1, aux_output : 1;
	u64 cgroup : 1, text_poke : 1, build_id : 1, newer_flags : 29;
	union {
		u32 wakeup_events;
		u32 wakeup_watermark;
	};
	u32 bp_type;
	u64 config1;
	u64 config2;
	u64 branch_sample_type;
	u64 sample_regs_user;
	u32 sample_stack_user;
	s32 clockid;
	u64 sample_regs_intr;
	u32 aux_watermark;
	u16 sample_max_stack;
	u16 unused_1;
	u32 aux_sample_size;
	u32 unused_2;
	u64 sig_data;
};
_Static_assert(sizeof(struct perf_event_attr) == 128, "attr layout");

/* The first page of a ring's mapping. */
struct perf_event_mmap_page {
	u32 version, compat_version;
	u32 lock, index;
	s64 offset;
	u64 time_enabled, time_running;
	u64 cap_bit0 : 1, cap_bit0_is_deprecated : 1, cap_user_rdpmc : 1, cap_user_time : 1;
	u64 cap_user_time_zero : 1, cap_user_time_short : 1, newer_caps : 58;
	u16 pmc_width, time_shift;
	u32 time_mult;
	u64 time_offset, time_zero;
	u32 size, unused_1;
	u64 time_cycles, time_mask;
	u8 unused_2[928];
	u64 data_head, data_tail, data_offset, data_size;
	u64 aux_head, aux_tail, aux_offset, aux_size;
};
_Static_assert(offsetof(struct perf_event_mmap_page, data_head) == 1024, "control page layout");

struct perf_event_header {
	u32 type;
	u16 misc;
	u16 size;
};

enum {
	PERF_RECORD_MMAP = 1,
	PERF_RECORD_LOST,
	PERF_RECORD_COMM,
	PERF_RECORD_EXIT,
	PERF_RECORD_THROTTLE,
	PERF_RECORD_UNTHROTTLE,
	PERF_RECORD_FORK,
	PERF_RECORD_READ,
	PERF_RECORD_SAMPLE,
	PERF_RECORD_MMAP2,
	PERF_RECORD_AUX,
	PERF_RECORD_ITRACE_START,
	PERF_RECORD_LOST_SAMPLES,
	PERF_RECORD_SWITCH,
	PERF_RECORD_SWITCH_CPU_WIDE,
	PERF_RECORD_NAMESPACES,
	PERF_RECORD_KSYMBOL,
	PERF_RECORD_BPF_EVENT,
	PERF_RECORD_CGROUP,
	PERF_RECORD_TEXT_POKE,
	PERF_RECORD_AUX_OUTPUT_HW_ID,
};

#define PERF_RECORD_MISC_CPUMODE_MASK  7
#define PERF_RECORD_MISC_KERNEL        1
#define PERF_RECORD_MISC_USER          2
#define PERF_RECORD_MISC_MMAP_DATA     (1 << 13)
#define PERF_RECORD_MISC_COMM_EXEC     (1 << 13)
#define PERF_RECORD_MISC_FORK_EXEC     (1 << 13)
#define PERF_RECORD_MISC_SWITCH_OUT    (1 << 13)
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)

#define PERF_AUX_FLAG_TRUNCATED 1
#define PERF_AUX_FLAG_OVERWRITE 2
#define PERF_AUX_FLAG_PARTIAL   4
#define PERF_AUX_FLAG_COLLISION 8

/* Markers within a call chain. */
#define PERF_CONTEXT_KERNEL ((u64)-128)
#define PERF_CONTEXT_USER   ((u64)-512)
#define PERF_CONTEXT_MAX    ((u64)-4095)

#define BUILD_ID_MAX 20

struct perf_record_mmap {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, length, pgoff;
	char path[];
};

struct perf_record_mmap2 {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, length, pgoff;
	union {
		struct {
			u32 major, minor;
			u64 inode, generation;
		};
		struct { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
			u8 build_id_size, unused[3];
			u8 build_id[BUILD_ID_MAX];
		};
	};
	u32 prot, flags;
	char path[];
};

struct perf_record_comm {
	struct perf_event_header header;
	u32 pid, tid;
	char comm[];
};

struct perf_record_task { /* FORK and EXIT */
	struct perf_event_header header;
	u32 pid, ppid, tid, ptid;
	u64 time;
};

struct perf_record_lost {
	struct perf_event_header header;
	u64 id, lost;
};

#define KSYMBOL_BPF        1 /* a type */
#define KSYMBOL_UNREGISTER 1 /* a flag */

struct perf_record_ksymbol {
	struct perf_event_header header;
	u64 start;
	u32 length;
	u16 type, flags;
	char name[];
};

#define PERF_FLAG_FD_CLOEXEC 8UL

/* These need <sys/ioctl.h>. */
#define PERF_EVENT_IOC_ENABLE       _IO('$', 0)
#define PERF_EVENT_IOC_DISABLE      _IO('$', 1)
#define PERF_EVENT_IOC_PERIOD       _IOW('$', 4, u64)
#define PERF_EVENT_IOC_SET_OUTPUT   _IO('$', 5)
#define PERF_EVENT_IOC_SET_FILTER   _IOW('$', 6, char *)
#define PERF_EVENT_IOC_ID           _IOR('$', 7, u64 *)
#define PERF_EVENT_IOC_SET_BPF      _IOW('$', 8, u32)
#define PERF_EVENT_IOC_PAUSE_OUTPUT _IOW('$', 9, u32)
