#include "core/api/error.h"
#include "core/api/memory.h"

struct counter *counters;

struct counter *counter_new(const char *key, const char *meaning)
{
	struct counter **place = &counters;

	for (; *place; place = &(*place)->next)
		if (strcmp((*place)->key, key) == 0)
			return *place;
	*place = arena_alloc(sizeof(**place));
	if (*place)
		**place = (struct counter){.key = key, .meaning = meaning};
	return *place;
}
