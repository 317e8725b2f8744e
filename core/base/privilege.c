/* What this process may do. */
#include <sys/syscall.h>
#include <unistd.h>

#include "core/api/sys.h"

#define CAPABILITY_VERSION_3 0x20080522

u64 raise_limit(int resource)
{
	u64 limits[2] = {UINT64_MAX, UINT64_MAX}; /* soft, hard */

	syscall(SYS_prlimit64, 0, resource, NULL, limits);
	return syscall(SYS_prlimit64, 0, resource, (u64[]){limits[1], limits[1]}, NULL) ? limits[0]
											: limits[1];
}

bool has_capability(unsigned capability)
{
	u32 header[] = {CAPABILITY_VERSION_3, 0};
	struct {
		u32 effective, permitted, inheritable;
	} sets[2] = {0};

	syscall(SYS_capget, header, sets);
	return sets[capability / 32].effective >> capability % 32 & 1;
}

bool may_watch_everything(void)
{
	s64 paranoid = 2;

	return has_capability(CAP_SYS_ADMIN) || has_capability(CAP_PERFMON) ||
	       (!read_number(&paranoid, "/proc/sys/kernel/perf_event_paranoid") && paranoid <= 0);
}
