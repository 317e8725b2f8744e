/* System calls that return a negative errno, and are retried after EINTR. */
#include "core/api/sys.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/api/perf_abi.h"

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
	/* musl's open() would set the flag again with fcntl(), for ancient kernels. */
	return RETRY(openat(AT_FDCWD, path, flags | O_CLOEXEC, 0600));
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

size_t page_size(void)
{
	return getauxval(AT_PAGESZ);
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
