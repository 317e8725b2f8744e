/* Any file, through the reader, the report and kwork's pairing. */
#include <stdlib.h>

#include "drivers/report/report.h"
#include "tests/unit/fuzz.h"

#define MEMORY_SIZE (640 * KIB)

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct text out = fuzz_terminal();
	u8 *memory = calloc(1, MEMORY_SIZE);

	report_file(fuzz_file(bytes, size), size % 2, (struct pool){memory, MEMORY_SIZE}, &out);
	text_flush(&out);
	free(memory);
	return 0;
}
