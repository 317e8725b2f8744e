#include "core/api/kmsg.h"

#include "core/api/parse.h"
#include "core/api/sys.h"

/* The kernel writes backslashes and all that is not printable ASCII as \xNN. */
static void unescape_line(char *text)
{
	char *out = text;

	for (; *text && *text != '\n'; text++) {
		const char *digits = text[0] == '\\' && text[1] == 'x' && text[2]
					     ? (char[]){text[2], text[3], '\0'}
					     : "";
		u64 byte;

		if (scan_number(&digits, 16, &byte) && !*digits && byte) {
			*out++ = (char)(byte == '\n' ? ' ' : byte);
			text += 3;
		} else {
			*out++ = *text;
		}
	}
	*out = '\0';
}

/* 6,339,5140900,-;the text */
bool kmsg_read(int fd, struct kmsg_message *message)
{
	const char *cursor = message->buffer;
	char *text;
	ssize_t got;

	do /* EPIPE: messages were overwritten, and the next read goes on after them */
		got = sys_read(fd, message->buffer, sizeof(message->buffer) - 1);
	while (got == -EPIPE);
	if (got <= 0)
		return false;
	message->buffer[got] = '\0';
	for (int field = 0; field < 3; field++) {
		scan_number(&cursor, 10, &message->microseconds);
		scan_word(&cursor, ",");
	}
	text = strchrnul(cursor, ';');
	text += !!*text;
	unescape_line(text);
	message->text = text;
	return true;
}
