/* The screen. What has a fixed size is counted first; the timeline and the tops share the rest. */
#include "drivers/report/report.h"

#define TABLE_LINES  3 /* the timeline's legend and axis, and the tops' heading */
#define MIN_TOP_ROWS 3

static void add_item(struct text *list, const char *prefix, const char *value)
{
	if (value[0])
		text_printf(list, "%s%s%s", list->length ? ", " : "", prefix, value);
}

static void add_count(struct text *list, u64 count, const char *meaning)
{
	if (count)
		text_printf(list, "%s%llu %s", list->length ? ", " : "", count, meaning);
}

static void print_cause(const struct notes *notes, struct page *page)
{
	char buffer[2 * NOTE_SIZE + 2];

	if (notes->trigger[0])
		page_wrap(page, "Fired",
			  format(buffer, sizeof(buffer), "%s%s%s", notes->trigger,
				 notes->detail[0] ? ": " : "", notes->detail),
			  2);
	if (notes->nr_also > 1)
		page_line(page, "Also", "%u more; first %s", notes->nr_also, notes->also);
	else if (notes->nr_also)
		page_line(page, "Also", "%s", notes->also);
	if (notes->reset_cause[0])
		page_line(page, "Reset", "%s", notes->reset_cause);
}

static void print_head(const struct report *report, struct page *page)
{
	const struct notes *notes = &report->notes;
	char buffer[2 * COLUMNS];
	struct text list = text_buffer(buffer, sizeof(buffer));

	print_cause(notes, page);
	add_item(&list, "", notes->time);
	add_item(&list, "up ", notes->uptime);
	add_item(&list, "Linux ", notes->kernel);
	add_item(&list, "", notes->model);
	if (list.length)
		page_line(page, "Board", "%s", buffer);
	list = text_buffer(buffer, sizeof(buffer));
	if (report->event)
		text_printf(&list, "%llu of %s in %s", report->samples, report->event->name,
			    DURATION_TEXT(report->end - report->start));
	else
		text_printf(&list, "none");
	add_item(&list, "section ", notes->section);
	if (report->event && report->trigger)
		text_printf(&list, "; around is %s to %s",
			    MOMENT_TEXT(report, report->around_start),
			    MOMENT_TEXT(report, report->around_end));
	page_line(page, "Samples", "%s", buffer);
}

static void print_gap(const struct report *report, struct page *page)
{
	const struct gap *gap = &report->gap;
	char buffer[2 * COLUMNS];
	struct text text = text_buffer(buffer, sizeof(buffer));

	if (!gap->length)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(gap->frames) && gap->frames[i]; i++)
		text_printf(&text, "%s%s", i ? " < " : "", gap->frames[i]->name);
	page_line(page, "Gap", "CPU %d silent for %s until %s, in %s", gap->cpu,
		  DURATION_TEXT(gap->length), MOMENT_TEXT(report, gap->end), buffer);
}

static void print_marks(const struct report *report, struct page *page, unsigned max_lines)
{
	unsigned kept = MIN(report->nr_marks, MAX_MARKS);

	for (unsigned i = kept - MIN(kept, max_lines); i < kept; i++)
		page_line(page, "Mark", "%s %s: %s", MOMENT_TEXT(report, report->marks[i].time),
			  report->marks[i].sender, report->marks[i].text);
}

static void print_losses(const struct report *report, struct page *page)
{
	const struct reader *reader = &report->reader;
	const struct notes *notes = &report->notes;
	const struct image *kernel = &report->symbols.kernel;
	char buffer[3 * COLUMNS];
	struct text list = text_buffer(buffer, sizeof(buffer));

	if (reader->cursor.is_cut)
		add_item(&list, "", "the file's end (it is cut or damaged)");
	add_count(&list, MAX(reader->lost, notes->lost), "records in full rings");
	add_count(&list, reader->undecodable, "damaged records");
	add_count(&list, MAX(reader->throttles, notes->throttles), "times throttled");
	if (notes->counts[0])
		add_item(&list, "", notes->counts + strlen(", "));
	if (report->tasks.is_full || report->symbols.is_full || report->unstacked)
		add_item(&list, "", "some names or stacks (this report's memory is full)");
	if (!kernel->has_symbols && (kernel->rest.weights[AROUND] || kernel->rest.weights[BEFORE]))
		add_item(&list, "",
			 "kernel names (record with --kallsyms, or report as root on the board)");
	page_wrap(page, "Lost", list.length ? buffer : "nothing", 2);
}

static void print_tail(const struct report *report, struct page *page, bool is_roomy)
{
	const struct notes *notes = &report->notes;

	top_print_stack(report, page, is_roomy ? 3 : 2);
	work_print(report, page);
	print_gap(report, page);
	print_marks(report, page, is_roomy ? MAX_MARKS : 1);
	if (notes->pstore[0] || notes->kmsg[0])
		page_line(page, "Log", "%s", notes->pstore[0] ? notes->pstore : notes->kmsg);
	print_losses(report, page);
}

static int spare_lines(const struct report *report, bool is_roomy)
{
	struct page count = {.lines = TABLE_LINES};

	print_head(report, &count);
	print_tail(report, &count, is_roomy);
	return LINES - count.lines;
}

void summary_print(const struct report *report)
{
	struct page page = {.out = report->out};
	int nr_lanes = MAX(report->highest_cpu + 1, 1);
	bool is_roomy = spare_lines(report, true) >= nr_lanes + MIN_TOP_ROWS;
	int spare = spare_lines(report, is_roomy);

	print_head(report, &page);
	if (report->event) {
		int first = page.lines;

		timeline_print(report, &page, MAX(spare - MIN_TOP_ROWS, 1));
		top_print(report, &page, spare - (page.lines - first - (TABLE_LINES - 1)));
	}
	print_tail(report, &page, is_roomy);
}
