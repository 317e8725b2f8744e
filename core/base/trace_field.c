/* Fields of tracepoint samples. Formats may come from a damaged file. */
#include <ctype.h>

#include "core/api/parse.h"
#include "core/api/tracepoint.h"

/* A declaration is "TYPE NAME" or "TYPE NAME[SIZE]". */
static bool declares(const char *start, const char *end, const char *name)
{
	size_t length = strlen(name);

	if (end > start && end[-1] == ']')
		while (end > start && *--end != '[')
			;
	if ((size_t)(end - start) <= length)
		return false;
	end -= length;
	return memcmp(end, name, length) == 0 && !isalnum((u8)end[-1]) && end[-1] != '_';
}

static u64 scan_property(const char **cursor, const char *name)
{
	u64 value = 0;

	if (scan_word(cursor, ";") && scan_word(cursor, name))
		scan_number(cursor, 10, &value);
	return value;
}

bool trace_field_find(const char *format, const char *name, struct trace_field *field)
{
	for (const char *line = format; *line; line = strchrnul(line, '\n'), line += *line != 0) {
		const char *start = line, *end = line + strcspn(line, ";\n");

		if (!scan_word(&start, "field:") || !declares(start, end, name))
			continue;
		field->is_dynamic = scan_word(&start, "__data_loc");
		field->offset = (u16)scan_property(&end, "offset:");
		field->size = (u16)scan_property(&end, "size:");
		field->is_signed = scan_property(&end, "signed:");
		return true;
	}
	return false;
}

u64 trace_field_number(const struct trace_field *field, const void *raw, size_t size)
{
	u64 value = 0;

	if (!field->size || field->size > sizeof(value) ||
	    (size_t)field->offset + field->size > size)
		return 0;
	memcpy(&value, (const u8 *)raw + field->offset, field->size);
	if (field->is_signed && field->size < sizeof(value) && value >> (8 * field->size - 1))
		value |= ~0ULL << 8 * field->size;
	return value;
}

void trace_field_string(const struct trace_field *field, const void *raw, size_t size, char *buffer,
			size_t buffer_size)
{
	u32 place = field->is_dynamic ? (u32)trace_field_number(field, raw, size)
				      : (u32)field->size << 16 | field->offset;
	size_t offset = MIN(place & 0xffff, size), length = MIN(place >> 16, size - offset);

	length = strnlen((const char *)raw + offset, MIN(length, buffer_size - 1));
	memcpy(buffer, (const char *)raw + offset, length);
	buffer[length] = '\0';
}
