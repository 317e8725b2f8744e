/* The captures in `directory`. These touch storage, so never call them on the watcher. */
#pragma once

#include "core/api/section.h"
#include "core/api/sys.h"

#define STORAGE_TODO ".todo" /* a module's note beside a capture, which goes when that does */

struct stored_capture {
	unsigned number;
	char section[SECTION_NAME_MAX + 1];
	char path[PATH_SIZE];
	u64 size;
	s64 modified; /* seconds since 1970 */
	bool is_pinned;
	bool is_open; /* a stream is writing it */
};

char *storage_path(char path[PATH_SIZE], unsigned number, const char *section); /* any thread */
int storage_find(const char *number_or_last, struct stored_capture *found); /* fails with words */

/* The capture with the lowest number above `after`; gives 0 at the end, 1 if there is one. */
int storage_next(unsigned after, struct stored_capture *found);
int storage_pin(const struct stored_capture *capture, bool pinned);
int storage_delete(const struct stored_capture *capture);
int storage_sync_directory(void); /* makes a rename or a new file in it last */
