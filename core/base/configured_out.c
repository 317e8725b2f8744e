#include "core/api/error.h"
#include "core/api/text.h"

/* From genconfig.py: one string for each symbol that is off, as "SYMBOL kind:name kind:name". */
static const char configured_out[] = CONFIGURED_OUT;

int refuse_if_configured_out(const char *kind, const char *name)
{
	char wanted[64];
	size_t length = strlen(format(wanted, sizeof(wanted), " %s:%s", kind, name));

	for (const char *entry = configured_out; *entry; entry += strlen(entry) + 1)
		for (const char *at = strchr(entry, ' '); at; at = strchr(at + 1, ' '))
			if (strncmp(at, wanted, length) == 0 && (!at[length] || at[length] == ' '))
				return refuse("the %s '%s' is not in this build of mrec: "
					      "build it with CONFIG_%.*s=y",
					      kind, name, (int)strcspn(entry, " "), entry);
	return 0;
}
