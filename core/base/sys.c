#include "core/api/sys.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/api/clock.h"
#include "core/api/perf_abi.h"

#define FUTEX_WAIT_PRIVATE   128
#define FUTEX_WAKE_PRIVATE   129
#define CAPABILITY_VERSION_3 0x20080522

#define RETRY(call)                                                                                \
	__extension__({                                                                            \
		long result_;                                                                      \
		do                                                                                 \
			result_ = (call);                                                          \
		while (result_ < 0 && errno == EINTR);                                             \
		result_ < 0 ? -errno : result_;                                                    \
	})

int sys_open(const char *path, int flags)
{
	return RETRY(open(path, flags | O_CLOEXEC, 0600));
}

void sys_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

ssize_t sys_read(int fd, void *buffer, size_t size)
{
	return RETRY(read(fd, buffer, size));
}

ssize_t sys_pread(int fd, void *buffer, size_t size, u64 offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = RETRY(pread(fd, (u8 *)buffer + done, size - done, offset + done));

		if (got < 0)
			return got;
		if (!got)
			break;
		done += got;
	}
	return done;
}

int sys_writev_all(int fd, struct iovec *spans, int count, s64 offset)
{
	for (size_t written = 0;;) {
		for (; count && written >= spans->iov_len; spans++, count--)
			written -= spans->iov_len;
		if (!count)
			return 0;
		spans->iov_base = (u8 *)spans->iov_base + written;
		spans->iov_len -= written;

		ssize_t result = RETRY(offset < 0 ? writev(fd, spans, count)
						  : pwritev(fd, spans, count, offset));

		if (result <= 0)
			return result ? (int)result : -EIO;
		written = result;
		if (offset >= 0)
			offset += result;
	}
}

int sys_write_all(int fd, const void *bytes, size_t size)
{
	return sys_writev_all(fd, &(struct iovec){(void *)bytes, size}, 1, -1);
}

int sys_pwrite_all(int fd, const void *bytes, size_t size, u64 offset)
{
	return sys_writev_all(fd, &(struct iovec){(void *)bytes, size}, 1, offset);
}

int sys_sync(int fd)
{
	return RETRY(fdatasync(fd));
}

int sys_ioctl(int fd, unsigned long request, unsigned long argument)
{
	return RETRY(ioctl(fd, request, argument));
}

int sys_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
	return RETRY(syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
}

u64 raise_limit(int resource)
{
	u64 limits[2] = {UINT64_MAX, UINT64_MAX}; /* soft, hard */

	syscall(SYS_prlimit64, 0, resource, NULL, limits);
	return syscall(SYS_prlimit64, 0, resource, (u64[]){limits[1], limits[1]}, NULL) ? limits[0]
											: limits[1];
}

/* Locks are rare here, so this does without the 2 KiB of pthread_mutex_lock(). */
void lock_take(struct lock *lock)
{
	while (__atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE))
		syscall(SYS_futex, &lock->is_held, FUTEX_WAIT_PRIVATE, 1, NULL);
}

void lock_release(struct lock *lock)
{
	store_release(&lock->is_held, 0);
	syscall(SYS_futex, &lock->is_held, FUTEX_WAKE_PRIVATE, 1);
}

size_t page_size(void)
{
	return getauxval(AT_PAGESZ);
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

u64 clock_ns(clockid_t clock)
{
	struct timespec now = {0};

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

u64 monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

const char *kernel_machine(void)
{
	static char machine[sizeof(((struct utsname *)NULL)->machine)];

	if (!machine[0]) {
		/* Under `linux32`, uname names the 32-bit architecture instead. */
		int persona = personality(PER_LINUX);
		struct utsname names;

		uname(&names);
		personality(persona);
		memcpy(machine, names.machine, sizeof(machine));
	}
	return machine;
}
