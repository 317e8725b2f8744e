/* Formatted text without stdio: into a fixed buffer, or through one to a descriptor. */
#pragma once

#include <stdarg.h>

#include "core/api/base.h"

struct text {
	char *data; /* always NUL-terminated */
	size_t length, capacity;
	/* Takes data[0..length) when the buffer fills. Without it, the rest is cut. */
	int (*flush)(struct text *text);
	int fd;
	int error; /* the first failure, or -ENOBUFS once cut; output stops there */
};

struct text text_buffer(char *buffer, size_t size);
struct text text_to_fd(int fd, char *buffer, size_t size);

/*
 * Knows %d %u %x %o %c %s %%, the flags - and 0, width and precision (also as *), and l, ll and z.
 * %s and %c print control characters and broken UTF-8 as '?', so outside text is safe to pass.
 */
void text_printf(struct text *text, const char *format, ...) PRINTF(2);
void text_vprintf(struct text *text, const char *format, va_list arguments);
void text_write(struct text *text, const void *bytes, size_t size); /* as they are */
void text_size(struct text *text, u64 bytes);                       /* "1.5 MiB" */
void text_duration(struct text *text, u64 ns);                      /* "2.5s", "300ms", "12us" */
void text_json_string(struct text *text, const char *string);       /* with its quotes */
int text_flush(struct text *text);                                  /* returns text->error */

/* Like snprintf, but for paths and names: %s copies bytes as they are. Returns the buffer. */
char *format(char *buffer, size_t size, const char *format, ...) PRINTF(3);
char *vformat(char *buffer, size_t size, const char *format, va_list arguments);

/* Values as arguments of %s: warn("%s", SIZE_TEXT(bytes)). They last to the end of the block. */
#define SIZE_TEXT(bytes)  size_text((char[24]){0}, bytes)
#define DURATION_TEXT(ns) duration_text((char[24]){0}, ns)
const char *size_text(char buffer[24], u64 bytes);
const char *duration_text(char buffer[24], u64 ns);

struct date {
	unsigned year, month, day, hour, minute, second;
};
struct date date_from_unix(u64 seconds); /* in UTC */
