/* The C library's takes 1.3 KiB, to stay linear on long texts. mrec only searches lines. */
#include "core/api/parse.h"

char *strstr(const char *text, const char *wanted)
{
	while (*wanted && (text = strchr(text, *wanted)) && !starts_with(text, wanted))
		text++;
	return (char *)text;
}
