/* Unit tests build every back end on any machine. */
#pragma once

#include "core/api/base.h"

struct cpuid {
	u32 eax, ebx, ecx, edx;
};

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

static inline struct cpuid read_cpuid(u32 leaf) /* zeros for one that the CPU lacks */
{
	struct cpuid result = {0};

	__get_cpuid(leaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
	return result;
}

static inline u64 read_tsc(void)
{
	return __builtin_ia32_rdtsc();
}
#else
static inline struct cpuid read_cpuid(u32 leaf)
{
	return (struct cpuid){0};
}

static inline u64 read_tsc(void)
{
	return 0;
}
#endif
