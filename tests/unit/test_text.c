#include <stdio.h>

#include "core/api/error.h"
#include "core/api/parse.h"
#include "core/api/text.h"
#include "tests/unit/unit.h"

#define CHECK_LIKE_LIBC(...)                                                                       \
	do {                                                                                       \
		char ours[80], theirs[80];                                                         \
		snprintf(theirs, sizeof(theirs), __VA_ARGS__);                                     \
		CHECK_STR(format(ours, sizeof(ours), __VA_ARGS__), theirs);                        \
	} while (0)

TEST(formats_as_printf_does)
{
	CHECK_LIKE_LIBC("%d %u %x %o %c %%", -12, 4000000000U, 0xbeef, 8, 'x');
	CHECK_LIKE_LIBC("[%5d] [%-5d] [%05d] [%*d]", -42, 42, -42, -4, 7);
	CHECK_LIKE_LIBC("%llu %lld %zu %016llx", ~0ULL, (s64)INT64_MIN, (size_t)5, 0xabcULL);
	CHECK_LIKE_LIBC("[%6s] [%-6s] [%.2s] [%.*s]", "ab", "ab", "abcd", 3, "abcd");
}

TEST(finds_text_as_memmem_does)
{
	static const char texts[][8] = {"", "a", "b", "ab", "aab", "aaab", "abab", "ba", "abba"};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		for (size_t j = 0; j < ARRAY_SIZE(texts); j++)
			CHECK(strstr(texts[i], texts[j]) ==
			      memmem(texts[i], strlen(texts[i]), texts[j], strlen(texts[j])));
}

TEST(outside_text_loses_its_control_characters)
{
	char buffer[64];
	struct text text = text_buffer(buffer, sizeof(buffer));

	text_printf(&text, "%s\n", "a\033[2J\r\n\x7f\xc2\x9b\xff\xc3\xa9");
	CHECK_STR(buffer, "a?[2J??????\xc3\xa9\n");
	text = text_buffer(buffer, sizeof(buffer));
	text_json_string(&text, "a\"b\\\n");
	CHECK_STR(buffer, "\"a\\\"b\\\\?\"");
}

TEST(a_full_buffer_cuts_the_text)
{
	char buffer[6];
	struct text text = text_buffer(buffer, sizeof(buffer));

	text_printf(&text, "%s%d", "abc", 12345);
	CHECK_STR(buffer, "abc12");
	CHECK_EQ(text.error, -ENOBUFS);
}

TEST(sizes_and_times_read_as_people_write_them)
{
	u64 value;

	CHECK(!parse_size("4 MiB", &value) && value == 4 * MIB);
	CHECK(!parse_size("1.5m", &value) && value == 1536 * KIB);
	CHECK(!parse_size("4096", &value) && value == 4096);
	CHECK(parse_size("1,5M", &value) && parse_size("1.5", &value) && parse_size("-1M", &value));
	CHECK(parse_size("99999999999999G", &value) && parse_size("", &value));
	CHECK(!parse_duration("2000 MS", &value) && value == 2 * NS_PER_S);
	CHECK(!parse_duration(".5min", &value) && value == 30 * NS_PER_S);
	CHECK(!parse_duration("0", &value) && value == 0);
	CHECK_EQ(parse_duration("5", &value), -EUSAGE);
	CHECK_HAS(error_text(), "unit");
	CHECK_STR(SIZE_TEXT(1536 * KIB), "1.5 MiB");
	CHECK_STR(DURATION_TEXT(2500 * NS_PER_US), "2.5ms");
}

TEST(globs_match)
{
	CHECK(glob_match("sys_*_[a-p]pen?t", "sys_enter_openat") && glob_match("*", ""));
	CHECK(!glob_match("sched_*k", "sched_switch") && !glob_match("[!s]*", "sched"));
}

TEST(dates_count_leap_years)
{
	struct date date = date_from_unix(1709251199);

	CHECK(date.year == 2024 && date.month == 2 && date.day == 29 && date.second == 59);
	date = date_from_unix(4107542400);
	CHECK(date.year == 2100 && date.month == 3 && date.day == 1 && date.hour == 0);
}
