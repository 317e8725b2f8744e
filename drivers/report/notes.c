#include "core/api/parse.h"
#include "drivers/report/report.h"

#define TEXT_NOTE(key, member)                                                                     \
	{                                                                                          \
		key, offsetof(struct notes, member)                                                \
	}

static const struct {
	char key[14];
	u16 offset;
} text_notes[] = {
	TEXT_NOTE("trigger", trigger),
	TEXT_NOTE("detail", detail),
	TEXT_NOTE("section", section),
	TEXT_NOTE("time", time),
	TEXT_NOTE("uptime", uptime),
	TEXT_NOTE("kernel", kernel),
	TEXT_NOTE("model", model),
	TEXT_NOTE("kmsg", kmsg),
	TEXT_NOTE("reset-cause", reset_cause),
};

static void take_repeated(struct notes *notes, const char *key, const char *value)
{
	size_t length = strlen(notes->counts);

	if (!strcmp(key, "also") && !notes->nr_also++)
		format(notes->also, NOTE_SIZE, "%s", value);
	if (!strcmp(key, "pstore") && !strstr(notes->pstore, "Kernel panic"))
		format(notes->pstore, NOTE_SIZE, "%s", value);
	if (!strcmp(key, "count"))
		format(notes->counts + length, NOTE_SIZE - length, ", %s", value);
}

static void take_number(struct notes *notes, const char *key, u64 number)
{
	if (!strcmp(key, "trigger-time"))
		notes->trigger_time = number;
	if (!strcmp(key, "trigger-cpu"))
		notes->trigger_cpu = (int)MIN(number, MAX_CPUS);
	if (!strcmp(key, "lost"))
		notes->lost = number;
	if (!strcmp(key, "throttled"))
		notes->throttles = number;
}

static int take_line(char *line, void *context)
{
	char *colon = strchr(line, ':');
	const char *value = colon ? skip_blanks(colon + 1) : NULL;
	u64 number;

	if (!colon)
		return 0;
	*colon = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(text_notes); i++)
		if (!strcmp(line, text_notes[i].key))
			format((char *)context + text_notes[i].offset, NOTE_SIZE, "%s", value);
	take_repeated(context, line, value);
	if (scan_number(&value, 10, &number))
		take_number(context, line, number);
	return 0;
}

static u64 longest_duration(const char *text)
{
	u64 longest = 0, ns;

	for (; *text; text = skip_blanks(strchrnul(text, ' '))) {
		const char *word = text;

		if (scan_duration(&word, &ns) == 0)
			longest = MAX(longest, ns);
	}
	return longest;
}

void notes_read(struct notes *notes, const struct reader *reader)
{
	notes->trigger_cpu = -1;
	reader_string(reader, HEADER_OSRELEASE, notes->kernel, NOTE_SIZE);
	reader_for_each_line(reader, HEADER_MREC_NOTES, take_line, notes);
	notes->measured_ns = longest_duration(notes->detail);
}
