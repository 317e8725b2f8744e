/* Small files and directories, read without stdio or opendir, which would allocate. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/api/parse.h"
#include "core/api/sys.h"
#include "core/api/text.h"

struct directory_entry {
	u64 inode, offset;
	u16 length;
	u8 type;
	char name[];
};

static int open_formatted(int flags, const char *path_format, va_list arguments)
{
	char path[2 * PATH_SIZE];

	return sys_open(vformat(path, sizeof(path), path_format, arguments), flags);
}

static ssize_t read_and_close(int fd, char *buffer, size_t size)
{
	size_t length = 0;
	ssize_t got = fd;

	buffer[0] = '\0';
	while (fd >= 0 && length < size - 1 &&
	       (got = sys_read(fd, buffer + length, size - 1 - length)) > 0)
		length += got;
	sys_close(&fd);
	if (got < 0)
		return got;
	if (length && buffer[length - 1] == '\n')
		length--;
	buffer[length] = '\0';
	return length;
}

ssize_t read_file(char *buffer, size_t size, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	int fd = open_formatted(O_RDONLY, path_format, arguments);
	va_end(arguments);
	return read_and_close(fd, buffer, size);
}

int read_number(s64 *value, const char *path_format, ...)
{
	char buffer[32];
	va_list arguments;
	u64 magnitude;

	va_start(arguments, path_format);
	int fd = open_formatted(O_RDONLY, path_format, arguments);
	va_end(arguments);

	ssize_t length = read_and_close(fd, buffer, sizeof(buffer));
	const char *cursor = buffer + (buffer[0] == '-');

	if (length < 0)
		return (int)length;
	if (!scan_number(&cursor, 0, &magnitude))
		return -EINVAL;
	*value = (s64)(buffer[0] == '-' ? -magnitude : magnitude);
	return 0;
}

int write_file(const char *path, const char *text)
{
	int fd = sys_open(path, O_WRONLY);
	int error = fd < 0 ? fd : sys_write_all(fd, text, strlen(text));

	sys_close(&fd);
	return error;
}

static int visit_lines(int fd, int (*visit)(char *line, void *context), void *context)
{
	char buffer[4 * KIB + 1];
	bool in_cut_line = false;
	size_t length = 0;
	ssize_t got;
	int result;

	do {
		char *line = buffer, *end;

		got = sys_read(fd, buffer + length, sizeof(buffer) - 1 - length);
		if (got < 0)
			return (int)got;
		length += got;
		buffer[length] = '\0';
		for (; (end = memchr(line, '\n', buffer + length - line)); line = end + 1) {
			*end = '\0';
			result = in_cut_line ? 0 : visit(line, context);
			if (result)
				return result;
			in_cut_line = false;
		}
		length -= line - buffer;
		memmove(buffer, line, length + 1);
		if (length == sizeof(buffer) - 1 || (!got && length)) {
			result = in_cut_line ? 0 : visit(buffer, context);
			if (result)
				return result;
			in_cut_line = true;
			length = 0;
		}
	} while (got);
	return 0;
}

int for_each_line(int (*visit)(char *line, void *context), void *context, const char *path_format,
		  ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	int fd = open_formatted(O_RDONLY, path_format, arguments);
	va_end(arguments);

	int result = fd < 0 ? fd : visit_lines(fd, visit, context);

	sys_close(&fd);
	return result;
}

int for_next_entries(int fd, int (*visit)(const char *name, void *context), void *context)
{
	u64 buffer[KIB / sizeof(u64)];
	long length = syscall(SYS_getdents64, fd, buffer, sizeof(buffer));
	int result = length < 0 ? -errno : length ? 0 : -EEND;

	for (long at = 0; !result && at < length;) {
		const struct directory_entry *entry = (void *)((u8 *)buffer + at);

		if (strcmp(entry->name, ".") != 0 && strcmp(entry->name, "..") != 0)
			result = visit(entry->name, context);
		at += entry->length;
	}
	return result;
}

int for_each_entry(int (*visit)(const char *name, void *context), void *context,
		   const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	int fd = open_formatted(O_RDONLY | O_DIRECTORY, path_format, arguments);
	va_end(arguments);

	int result = MIN(fd, 0);

	while (!result)
		result = for_next_entries(fd, visit, context);
	sys_close(&fd);
	return result == -EEND ? 0 : result;
}
