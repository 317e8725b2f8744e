/* Unit tests: TEST(name) { CHECK(...); }. Each runs in a process of its own, in a new directory. */
#pragma once

#include "core/api/base.h"

struct unit_test {
	const char *name;
	void (*run)(void);
};

DECLARE_REGISTRY(unit_test);

#define TEST(id)                                                                                   \
	static void id(void);                                                                      \
	REGISTER(unit_test, id) = {#id, id};                                                       \
	static void id(void)

_Noreturn void unit_fail(const char *file, int line, const char *format, ...) PRINTF(3);
void unit_check_equal(const char *file, int line, const char *what, s64 actual, s64 expected);
void unit_check_text(const char *file, int line, const char *actual, const char *expected,
		     bool whole);

#define CHECK(condition) ((condition) ? (void)0 : unit_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQ(actual, wanted)                                                                   \
	unit_check_equal(__FILE__, __LINE__, #actual, (s64)(actual), (s64)(wanted))
#define CHECK_STR(actual, wanted) unit_check_text(__FILE__, __LINE__, actual, wanted, true)
#define CHECK_HAS(actual, part)   unit_check_text(__FILE__, __LINE__, actual, part, false)

u64 unit_random(u64 *seed);
void unit_write_file(const char *path, const char *text); /* makes its directories too */
