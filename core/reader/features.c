/* Feature sections. They are read past the cursor's window, which a replay may be using. */
#include "core/api/error.h"
#include "core/api/sys.h"
#include "core/reader/internal.h"

#define PERF_FEATURES 32
#define LINE_SIZE     KIB

struct extract extract_section(const struct reader *reader, struct file_section section)
{
	u64 size = reader->cursor.size, at = MIN(section.offset, size);

	return (struct extract){reader->cursor.fd, at, at + MIN(section.size, size - at), false};
}

struct extract extract_part(struct extract *from, u64 size)
{
	struct extract part = *from;

	from->failed |= size > from->end - from->at;
	from->at = from->failed ? from->end : from->at + size;
	part.end = from->failed ? part.at : from->at;
	return part;
}

bool extract_bytes(struct extract *from, void *bytes, size_t size)
{
	u64 at = extract_part(from, size).at;

	from->failed = from->failed || sys_pread(from->fd, bytes, size, at) != (ssize_t)size;
	if (from->failed)
		memset(bytes, 0, size);
	return !from->failed;
}

u32 extract_u32(struct extract *from)
{
	u32 value;

	extract_bytes(from, &value, sizeof(value));
	return value;
}

u64 extract_u64(struct extract *from)
{
	u64 value;

	extract_bytes(from, &value, sizeof(value));
	return value;
}

char *extract_text(struct extract from, char *buffer, size_t size)
{
	size_t length = MIN(from.end - from.at, size - 1);

	extract_bytes(&from, buffer, length);
	buffer[length] = '\0';
	return buffer;
}

static int feature_slot(u64 bit)
{
	if (bit == HEADER_MREC_NOTES || bit == HEADER_MREC_KALLSYMS)
		return (int)bit - HEADER_MREC_FIRST + PERF_FEATURES;
	return bit < PERF_FEATURES ? (int)bit : -1;
}

void feature_found(struct reader *reader, u64 bit, struct file_section place)
{
	if (feature_slot(bit) >= 0)
		reader->features[feature_slot(bit)] = place;
}

struct extract extract_feature(const struct reader *reader, unsigned bit)
{
	int slot = feature_slot(bit);

	return extract_section(reader,
			       slot < 0 ? (struct file_section){0} : reader->features[slot]);
}

bool reader_has_feature(const struct reader *reader, unsigned bit)
{
	struct extract body = extract_feature(reader, bit);

	return body.at < body.end;
}

char *reader_string(const struct reader *reader, unsigned bit, char *buffer, size_t size)
{
	struct extract body = extract_feature(reader, bit);

	return extract_text(extract_part(&body, extract_u32(&body)), buffer, size);
}

int reader_for_each_line(const struct reader *reader, unsigned bit,
			 int (*visit)(char *line, void *context), void *context)
{
	struct extract body = extract_feature(reader, bit);
	bool in_cut_line = false;
	char buffer[LINE_SIZE];
	int result = 0;

	while (!result && body.at < body.end) {
		char *line = extract_text(body, buffer, sizeof(buffer)), *end;

		for (; !result && (end = strchr(line, '\n')); line = end + 1) {
			*end = '\0';
			result = in_cut_line ? 0 : visit(line, context);
			in_cut_line = false;
		}
		body.at += line - buffer;
		if (line == buffer) {
			if (!*line) /* padding */
				break;
			body.at += strlen(line);
			result = in_cut_line ? 0 : visit(line, context);
			in_cut_line = true;
		}
	}
	return result;
}

int reader_for_each_mapping(struct reader *reader,
			    int (*visit)(const struct mapping *mapping, void *context),
			    void *context)
{
	struct extract table = extract_feature(reader, HEADER_BUILD_ID);
	struct cursor *cursor = &reader->cursor;
	struct mapping mapping;
	struct piece piece;
	int status, result = 0;

	for (; !result && table.at < table.end; table.at += piece.record->size) {
		window_record(&cursor->window, table.fd, table.at, table.end, &piece.record);
		if (!piece.record)
			break;
		/* perf leaves the type of these entries unset. */
		((struct perf_event_header *)piece.record)->type = PERF_RECORD_HEADER_BUILD_ID;
		if (mapping_decode(piece.record, &mapping))
			result = visit(&mapping, context);
	}
	cursor->window.length = 0;
	cursor_rewind(cursor);
	while (!result && (status = cursor_next(cursor, &piece))) {
		if (status < 0)
			return fail_errno(status, "cannot read %s", reader->path);
		if (piece.record && mapping_decode(piece.record, &mapping))
			result = visit(&mapping, context);
	}
	return result;
}
