#include "tests/unit/unit.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

void unit_fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fprintf(stderr, "%s:%d: ", file, line);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	_Exit(1);
}

void unit_check_equal(const char *file, int line, const char *what, s64 actual, s64 expected)
{
	if (actual != expected)
		unit_fail(file, line, "%s is %lld (%#llx), not %lld (%#llx)", what, actual, actual,
			  expected, expected);
}

void unit_check_text(const char *file, int line, const char *actual, const char *expected,
		     bool whole)
{
	if (whole ? strcmp(actual, expected) != 0 : !strstr(actual, expected))
		unit_fail(file, line, "\"%s\" %s \"%s\"", actual, whole ? "is not" : "lacks",
			  expected);
}

u64 unit_random(u64 *seed)
{
	u64 value = *seed += 0x9e3779b97f4a7c15ULL;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

void unit_write_file(const char *path, const char *text)
{
	char directory[PATH_MAX];
	FILE *file;

	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		snprintf(directory, sizeof(directory), "%.*s", (int)(slash - path), path);
		mkdir(directory, 0700);
	}
	file = fopen(path, "w");
	CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

int main(int argc, char **argv)
{
	for_each_registered(unit_test, test) {
		if (argc == 2 && strcmp(argv[1], test->name) == 0) {
			test->run();
			return 0;
		}
	}
	fprintf(stderr, "usage: %s TEST, one of:\n", argv[0]);
	for_each_registered(unit_test, test)
		fprintf(stderr, "  %s\n", test->name);
	return 2;
}
