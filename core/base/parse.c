#include "core/api/parse.h"

#include <ctype.h>
#include <strings.h>

#include "core/api/error.h"

#define MILLION 1000000U

/* A number with a fraction, such as 1.5. */
struct amount {
	u64 whole;
	u32 millionths;
};

const char *skip_blanks(const char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((u8)text[length - 1]))
		text[--length] = '\0';
	return (char *)skip_blanks(text);
}

bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int span_index(const char *list, const char *word, size_t length)
{
	for (int index = 0; *list; index++) {
		size_t candidate = strchrnul(list, ' ') - list;

		if (candidate == length && strncasecmp(list, word, length) == 0)
			return index;
		list = skip_blanks(list + candidate);
	}
	return -1;
}

int word_index(const char *list, const char *word)
{
	return span_index(list, word, strlen(word));
}

static unsigned digit_value(char character)
{
	if (isdigit((u8)character))
		return character - '0';
	return isalpha((u8)character) ? (character | 0x20) - 'a' + 10 : 99;
}

bool scan_number(const char **cursor, unsigned base, u64 *value)
{
	const char *at = skip_blanks(*cursor);
	u64 sum = 0;

	if (base != 10 && at[0] == '0' && (at[1] | 0x20) == 'x') {
		at += 2;
		base = 16;
	} else if (!base) {
		base = 10;
	}
	if (digit_value(*at) >= base)
		return false;
	for (; digit_value(*at) < base; at++)
		if (__builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit_value(*at), &sum))
			return false;
	*cursor = at;
	*value = sum;
	return true;
}

bool scan_word(const char **cursor, const char *word)
{
	const char *at = skip_blanks(*cursor);
	size_t length = strlen(word);

	if (strncasecmp(at, word, length) != 0 ||
	    (isalnum((u8)word[length - 1]) && isalpha((u8)at[length])))
		return false;
	*cursor = at + length;
	return true;
}

static bool scan_amount(const char **cursor, struct amount *amount)
{
	*amount = (struct amount){0};
	*cursor = skip_blanks(*cursor);
	if (!scan_number(cursor, 10, &amount->whole) &&
	    !(**cursor == '.' && isdigit((u8)(*cursor)[1])))
		return false;
	if (**cursor == '.')
		for (u32 place = MILLION / 10; isdigit((u8) * ++*cursor); place /= 10)
			amount->millionths += (**cursor - '0') * place;
	return true;
}

static bool scale_amount(const struct amount *amount, u64 unit, u64 *value)
{
	u64 fraction =
		unit / MILLION * amount->millionths + unit % MILLION * amount->millionths / MILLION;

	return !__builtin_mul_overflow(amount->whole, unit, value) &&
	       !__builtin_add_overflow(*value, fraction, value) && (s64)*value >= 0;
}

/* Takes the letters at the cursor, and gives their position in the list; -2 if there are none. */
static int scan_unit(const char **cursor, const char *list)
{
	const char *start = skip_blanks(*cursor), *end = start;

	while (isalpha((u8)*end) || (u8)*end >= 0x80)
		end++;
	*cursor = end;
	return end == start ? -2 : span_index(list, start, end - start);
}

int parse_number(const char *text, u64 min, u64 max, u64 *value)
{
	const char *cursor = text;

	if (!scan_number(&cursor, 0, value) || *skip_blanks(cursor) || *value < min || *value > max)
		return refuse("'%s' is not a whole number from %llu to %llu", text, min, max);
	return 0;
}

int parse_size(const char *text, u64 *bytes)
{
	const char *cursor = text;
	struct amount amount;

	if (scan_amount(&cursor, &amount)) {
		int unit = scan_unit(&cursor, "b byte bytes k kb kib m mb mib g gb gib");

		if (unit != -1 && !*skip_blanks(cursor) && (unit > 2 || !amount.millionths) &&
		    scale_amount(&amount, 1ULL << 10 * (MAX(unit, 0) / 3), bytes))
			return 0;
	}
	return refuse("'%s' is not a size: write it like 512K, 4M or 1.5 MiB", text);
}

int scan_duration(const char **cursor, u64 *ns)
{
	static const u64 units[] = {1,        NS_PER_US,     NS_PER_MS,
				    NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S};
	const char *at = *cursor;
	struct amount amount;

	if (scan_amount(&at, &amount)) {
		/* Five spellings for each unit. */
		int unit = scan_unit(&at, "ns nsec nsecs nanosecond nanoseconds "
					  "us usec \u00b5s microsecond microseconds "
					  "ms msec msecs millisecond milliseconds "
					  "s sec secs second seconds "
					  "m min mins minute minutes "
					  "h hr hrs hour hours");

		if (unit == -2 && !amount.whole && !amount.millionths)
			unit = 0;
		if (unit >= 0 && scale_amount(&amount, units[unit / 5], ns)) {
			*cursor = at;
			return 0;
		}
	}
	return refuse(
		"'%s' is not a time: give a number and its unit, like 500us, 20ms, 1.5s or 2min",
		skip_blanks(*cursor));
}

static int refuse_rest(const char *text, const char *rest)
{
	rest = skip_blanks(rest);
	return *rest ? refuse("'%s' should end before '%s'", text, rest) : 0;
}

int parse_duration(const char *text, u64 *ns)
{
	const char *cursor = text;
	int error = scan_duration(&cursor, ns);

	return error ? error : refuse_rest(text, cursor);
}

int scan_percent(const char **cursor, u32 *hundredths)
{
	const char *at = *cursor;
	struct amount amount;
	u64 value;

	if (!scan_amount(&at, &amount) || !scan_word(&at, "%") ||
	    !scale_amount(&amount, 100, &value) || value > 10000)
		return refuse("'%s' is not a share from 0%% to 100%%: write it like 90%%",
			      skip_blanks(*cursor));
	*cursor = at;
	*hundredths = (u32)value;
	return 0;
}

int parse_percent(const char *text, u32 *hundredths)
{
	const char *cursor = text;
	int error = scan_percent(&cursor, hundredths);

	return error ? error : refuse_rest(text, cursor);
}

int parse_bool(const char *text, bool *value)
{
	int index = word_index("no yes false true off on 0 1", text);

	*value = index & 1;
	return index < 0 ? refuse("'%s' is neither yes nor no", text) : 0;
}

int scan_quoted(const char **cursor, char *buffer, size_t size)
{
	const char *start = skip_blanks(*cursor);
	char quote = *start == '"' || *start == '\'' ? *start++ : '\0';
	const char *end = strchr(start, quote);

	if (!end)
		return refuse("the quote in %s is never closed", start - 1);
	if (end == start)
		return refuse("the text is missing: give it in quotes");
	if ((size_t)(end - start) >= size)
		return refuse("the text is longer than the limit of %zu bytes", size - 1);
	memcpy(buffer, start, end - start);
	buffer[end - start] = '\0';
	*cursor = end + (quote != '\0');
	return 0;
}

/* Takes one element of a pattern, and tells whether the character matches it. */
static bool element_matches(const char **pattern, char character)
{
	const char *at = *pattern, *end = *at == '[' ? strchr(at + 1, ']') : NULL;
	bool negated = end && (at[1] == '!' || at[1] == '^'), found = false;

	*pattern = end ? end + 1 : at + 1;
	if (!end)
		return *at == '?' || *at == character;
	for (at += 1 + negated; at < end; at++) {
		char low = *at;

		if (at[1] == '-' && at + 2 < end)
			at += 2;
		found |= character >= low && character <= *at;
	}
	return found != negated;
}

bool glob_match(const char *pattern, const char *text)
{
	const char *after_star = NULL, *retry = NULL;

	while (*text) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (*pattern && element_matches(&pattern, *text)) {
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	while (*pattern == '*')
		pattern++;
	return !*pattern;
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	u8 row[48]; /* of the edit-distance matrix */
	size_t length = strnlen(name, sizeof(row) - 1);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; nearest->typed[i] && i < sizeof(row); i++) {
		u8 diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			u8 replaced = diagonal + (tolower((u8)nearest->typed[i]) != name[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	if (!nearest->best || row[length] < nearest->distance) {
		nearest->best = name;
		nearest->distance = row[length];
	}
}
