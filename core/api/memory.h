/*
 * Parse, plan, allocate, seal. Memory is zeroed, aligned to 8 and never freed. After the seal
 * these fail. A NULL result comes with words: return -ENOMEM.
 */
#pragma once

#include "core/api/base.h"

/* Small bookkeeping. */
void *arena_alloc(size_t size);
char *arena_strndup(const char *text, size_t length);

/* A line of the plan that --check prints. The resident recorder locks it in RAM. */
void *plan_alloc(const char *purpose, size_t size);

/* The same, for what is seldom used: its pages take RAM only once they are touched. */
void *plan_reserve(const char *purpose, size_t size);
void plan_release(void *reserved, size_t size); /* gives the pages back; they read as zero again */

/* Memory that the kernel holds for mrec, such as BPF maps. */
int plan_account(const char *purpose, size_t size);

/* Timer interrupts that a module causes, each second on all CPUs together. */
void plan_interrupts(u64 per_second);
