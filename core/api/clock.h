/* All records bear the event clock: perf's own, unless `clockid` names another. */
#pragma once

#include <time.h>

#include "core/api/base.h"

u64 clock_ns(clockid_t clock);
u64 monotonic_ns(void);

/* These two work in the resident recorder and for flight sections. */
u64 event_clock_now(void);              /* watcher only: measures the offset anew when stale */
u64 event_clock_from(u64 monotonic_ns); /* any thread */
