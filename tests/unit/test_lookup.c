#include "core/api/error.h"
#include "core/api/symbols.h"
#include "tests/unit/seam.h"
#include "tests/unit/unit.h"

/* The kernel lists a module's local symbols first, each part as the linker left it. */
TEST(a_function_ends_at_the_nearest_symbol_beyond_it)
{
	u64 start, size;

	seam.root = ".";
	unit_write_file("proc/kallsyms", "1000 T schedule\n1000 t alias\n1080 t twice\n"
					 "9040 t local\t[eth]\n9100 t twice\t[eth]\n"
					 "9000 T first\t[eth]\n9200 T last\t[eth]\n");
	CHECK_EQ(symbols_locate(NULL, "schedule", &start, &size), 0);
	CHECK(start == 0x1000 && size == 0x80);
	CHECK_EQ(symbols_locate(NULL, "first", &start, &size), 0);
	CHECK(start == 0x9000 && size == 0x40);
	CHECK_EQ(symbols_locate(NULL, "last", &start, &size), 0);
	CHECK(start == 0x9200 && size == 0);
	CHECK_EQ(symbols_locate(NULL, "twice", &start, &size), -EUSAGE);
	CHECK_HAS(error_text(), "more than one function named twice");
}
