#include "core/api/text.h"

#include "core/api/sys.h"

struct conversion {
	size_t width, precision;
	bool left, zeros;
	int longs;
};

struct text text_buffer(char *buffer, size_t size)
{
	buffer[0] = '\0';
	return (struct text){.data = buffer, .capacity = size, .fd = -1};
}

static int flush_to_fd(struct text *text)
{
	return sys_write_all(text->fd, text->data, text->length);
}

struct text text_to_fd(int fd, char *buffer, size_t size)
{
	struct text text = text_buffer(buffer, size);

	text.flush = flush_to_fd;
	text.fd = fd;
	return text;
}

int text_flush(struct text *text)
{
	if (text->flush) {
		if (!text->error && text->length)
			text->error = text->flush(text);
		text->length = 0;
		text->data[0] = '\0';
	}
	return text->error;
}

void text_write(struct text *text, const void *bytes, size_t size)
{
	while (size && !text->error) {
		size_t part = MIN(size, text->capacity - 1 - text->length);

		memcpy(text->data + text->length, bytes, part);
		text->length += part;
		text->data[text->length] = '\0';
		bytes = (const char *)bytes + part;
		size -= part;
		if (size && !text_flush(text) && !text->flush)
			text->error = -ENOBUFS;
	}
}

/* The bytes of the character at the front, or 0 if it is a control or not UTF-8. */
static size_t printable_length(const u8 *bytes, size_t size)
{
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	if (bytes[0] < 0x7f)
		return bytes[0] >= ' ';
	if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > size)
		return 0;
	for (size_t i = 1; i < length; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	/* C1 controls, overlong forms, surrogates, and what lies beyond Unicode. */
	if (((bytes[0] == 0xc2 || bytes[0] == 0xe0) && bytes[1] < 0xa0) ||
	    (bytes[0] == 0xed && bytes[1] >= 0xa0) || (bytes[0] == 0xf0 && bytes[1] < 0x90) ||
	    (bytes[0] == 0xf4 && bytes[1] >= 0x90))
		return 0;
	return length;
}

static void write_printable(struct text *text, const char *string, size_t size)
{
	while (size) {
		size_t length = printable_length((const u8 *)string, size);

		text_write(text, length ? string : *string == '\t' ? " " : "?", MAX(length, 1));
		string += MAX(length, 1);
		size -= MAX(length, 1);
	}
}

static void write_field(struct text *text, const struct conversion *conversion, const char *string,
			size_t size, bool raw)
{
	size_t padding = conversion->width > size ? conversion->width - size : 0;

	if (conversion->zeros && padding && *string == '-') {
		text_write(text, string++, 1);
		size--;
	}
	for (; !conversion->left && padding; padding--)
		text_write(text, conversion->zeros ? "0" : " ", 1);
	if (raw)
		text_write(text, string, size);
	else
		write_printable(text, string, size);
	for (; padding; padding--)
		text_write(text, " ", 1);
}

static void write_number(struct text *text, const struct conversion *conversion, char kind,
			 u64 value)
{
	unsigned base = kind == 'x' ? 16 : kind == 'o' ? 8 : 10;
	bool negative = kind == 'd' && (s64)value < 0;
	char digits[24], *first = digits + sizeof(digits);

	if (negative)
		value = -value;
	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);
	if (negative)
		*--first = '-';
	write_field(text, conversion, first, digits + sizeof(digits) - first, true);
}

static size_t read_amount(const char **format, va_list *arguments, bool *negative)
{
	size_t amount = 0;

	if (**format == '*') {
		int given = va_arg(*arguments, int);

		++*format;
		*negative |= given < 0;
		return given < 0 ? -given : given;
	}
	while (**format >= '0' && **format <= '9')
		amount = amount * 10 + (*(*format)++ - '0');
	return amount;
}

static struct conversion read_conversion(const char **format, va_list *arguments)
{
	struct conversion conversion = {.precision = SIZE_MAX};
	bool unused = false;

	for (; **format == '-' || **format == '0'; ++*format)
		*(**format == '-' ? &conversion.left : &conversion.zeros) = true;
	conversion.width = read_amount(format, arguments, &conversion.left);
	if (**format == '.') {
		++*format;
		conversion.precision = read_amount(format, arguments, &unused);
	}
	for (; **format == 'l' || **format == 'z'; ++*format)
		conversion.longs++;
	return conversion;
}

static u64 read_integer(va_list *arguments, int longs, bool is_signed)
{
	if (longs == 2 || (longs == 1 && sizeof(long) == sizeof(u64)))
		return va_arg(*arguments, u64);
	u32 value = va_arg(*arguments, u32);

	return is_signed ? (u64)(s64)(s32)value : value;
}

static void write_formatted(struct text *text, const char *format, va_list given, bool raw)
{
	va_list arguments;

	va_copy(arguments, given);
	for (;;) {
		size_t plain = strchrnul(format, '%') - format;

		text_write(text, format, plain);
		format += plain;
		if (!*format++)
			break;

		struct conversion conversion = read_conversion(&format, &arguments);
		char kind = *format++;

		if (kind == 's') {
			const char *string = va_arg(arguments, const char *);

			write_field(text, &conversion, string,
				    strnlen(string, conversion.precision), raw);
		} else if (kind == 'c' || kind == '%') {
			char character = kind == 'c' ? (char)va_arg(arguments, int) : '%';

			write_field(text, &conversion, &character, 1, raw);
		} else {
			write_number(text, &conversion, kind,
				     read_integer(&arguments, conversion.longs, kind == 'd'));
		}
	}
	va_end(arguments);
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
	write_formatted(text, format, arguments, false);
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_formatted(text, format, arguments, false);
	va_end(arguments);
}

char *vformat(char *buffer, size_t size, const char *format, va_list arguments)
{
	struct text text = text_buffer(buffer, size);

	write_formatted(&text, format, arguments, true);
	return buffer;
}

char *format(char *buffer, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vformat(buffer, size, format, arguments);
	va_end(arguments);
	return buffer;
}

static void write_scaled(struct text *text, u64 value, u64 unit, const char *suffix)
{
	u64 tenths = value / unit * 10 + (value % unit * 10 + unit / 2) / unit;

	if (tenths % 10 && tenths < 1000)
		text_printf(text, "%llu.%llu%s", tenths / 10, tenths % 10, suffix);
	else
		text_printf(text, "%llu%s", (tenths + 5) / 10, suffix);
}

void text_size(struct text *text, u64 bytes)
{
	static const char suffixes[][7] = {" bytes", " KiB", " MiB", " GiB"};
	unsigned step = 0;

	while (step < ARRAY_SIZE(suffixes) - 1 && bytes >> 10 * (step + 1))
		step++;
	write_scaled(text, bytes, 1ULL << 10 * step, suffixes[step]);
}

void text_duration(struct text *text, u64 ns)
{
	static const char suffixes[][3] = {"ns", "us", "ms", "s"};
	unsigned step = ns ? 0 : 3;
	u64 unit = 1;

	for (; step < ARRAY_SIZE(suffixes) - 1 && ns >= unit * 1000; step++)
		unit *= 1000;
	write_scaled(text, ns, unit, suffixes[step]);
}

const char *size_text(char buffer[24], u64 bytes)
{
	struct text text = text_buffer(buffer, 24);

	text_size(&text, bytes);
	return buffer;
}

const char *duration_text(char buffer[24], u64 ns)
{
	struct text text = text_buffer(buffer, 24);

	text_duration(&text, ns);
	return buffer;
}

void text_json_string(struct text *text, const char *string)
{
	text_write(text, "\"", 1);
	while (*string) {
		size_t plain = strcspn(string, "\"\\");

		write_printable(text, string, plain);
		string += plain;
		if (*string)
			text_printf(text, "\\%c", *string++);
	}
	text_write(text, "\"", 1);
}

struct date date_from_unix(u64 seconds)
{
	struct date date = {1970, 1, 1, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60};
	u32 days = (u32)MIN(seconds / 86400, 2932896); /* the end of the year 9999 */

	for (;;) {
		bool leap = date.year % 4 == 0 && (date.year % 100 || date.year % 400 == 0);
		u32 length =
			date.month == 2 ? 28U + leap : 30 + ((date.month + date.month / 8) & 1);

		if (days < length)
			break;
		days -= length;
		date.year += date.month / 12;
		date.month = date.month % 12 + 1;
	}
	date.day += days;
	return date;
}
