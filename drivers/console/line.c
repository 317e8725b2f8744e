/* The line editor: echo, backspace, Ctrl+U and Ctrl+C. Arrow keys and the like are ignored. */
#include "drivers/console/console.h"

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE          0x1b
#define DELETE          0x7f

enum {
	ESCAPE_NONE,
	ESCAPE_BEGUN,
	ESCAPE_SEQUENCE
};

static void erase(struct editor *editor, struct text *echo)
{
	if (!editor->length)
		return;
	while (--editor->length && (editor->line[editor->length] & 0xc0) == 0x80)
		;
	text_write(echo, "\b \b", 3);
}

/* A character is echoed once it is whole, so that only valid UTF-8 reaches the terminal. */
static void insert(struct editor *editor, u8 byte, struct text *echo)
{
	size_t first = editor->length;

	if (editor->length == LINE_MAX_BYTES) {
		editor->is_too_long = true;
		return;
	}
	editor->line[editor->length++] = (char)byte;
	editor->line[editor->length] = '\0';
	while (first && (editor->line[first] & 0xc0) == 0x80)
		first--;
	byte = editor->line[first];
	if (editor->length - first == (byte >= 0xf0   ? 4U
				       : byte >= 0xe0 ? 3U
				       : byte >= 0xc0 ? 2U
						      : 1U))
		text_printf(echo, "%s", editor->line + first);
}

static bool is_in_escape(struct editor *editor, u8 byte)
{
	u8 state = byte < ' ' ? ESCAPE_NONE : editor->escape;

	if (state == ESCAPE_BEGUN)
		editor->escape = byte == '[' || byte == 'O' ? ESCAPE_SEQUENCE : ESCAPE_NONE;
	else if (state == ESCAPE_NONE || byte >= '@')
		editor->escape = byte == ESCAPE ? ESCAPE_BEGUN : ESCAPE_NONE;
	return state != ESCAPE_NONE || byte == ESCAPE;
}

bool editor_feed(struct editor *editor, char byte, struct text *echo)
{
	bool after_return = editor->after_return;

	editor->after_return = byte == '\r';
	if (is_in_escape(editor, byte) || (byte == '\n' && after_return))
		return false;
	if (byte == '\r' || byte == '\n') {
		editor->line[editor->length] = '\0';
		text_write(echo, "\n", 1);
		return true;
	}
	if (byte == CONTROL('C') || byte == CONTROL('U')) {
		text_write(echo, "\n", editor->length != 0);
		*editor = (struct editor){0};
	} else if (byte == '\b' || byte == DELETE) {
		erase(editor, echo);
	} else if ((u8)byte >= ' ' || byte == '\t') {
		insert(editor, byte == '\t' ? ' ' : byte, echo);
	}
	return false;
}
