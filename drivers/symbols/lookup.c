/* From a function's name to its place. */
#include "core/api/error.h"
#include "drivers/symbols/internal.h"

struct lookup {
	const char *name;
	u64 start, size;
	unsigned matches;
};

static void match(const struct symbol *symbol, void *context)
{
	struct lookup *lookup = context;
	char buffer[SYMBOL_NAME_SIZE];

	/* The kernel's symbols have no sizes, and come in order. */
	if (lookup->matches && !lookup->size && symbol->start > lookup->start && symbol->name)
		lookup->size = symbol->start - lookup->start;
	if (!symbol->is_function || strcmp(symbol_name(symbol, buffer), lookup->name) != 0 ||
	    symbol->start == lookup->start)
		return;
	*lookup = (struct lookup){lookup->name, symbol->start, symbol->size, lookup->matches + 1};
}

static int match_line(char *line, void *lookup)
{
	struct symbol symbol;

	if (kallsyms_parse(line, &symbol))
		match(&symbol, lookup);
	return 0;
}

int symbols_locate(const char *path, const char *name, u64 *start, u64 *size)
{
	struct lookup lookup = {.name = name};
	struct elf elf;

	if (!path) {
		for_each_line(match_line, &lookup, "/proc/kallsyms");
	} else if (elf_open(&elf, path)) {
		elf_for_each_symbol(&elf, &elf, match, &lookup);
		sys_close(&elf.fd);
	} else {
		return refuse("%s is not a program or library that can be read", path);
	}
	*start = lookup.start;
	*size = lookup.size;
	if (lookup.matches == 1)
		return 0;
	return refuse("%s has %s function named %s: give an address", path ? path : "the kernel",
		      lookup.matches ? "more than one" : "no", name);
}
