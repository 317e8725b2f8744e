/* What the fuzzers share. Their arena is the sanitizer's heap, so that it sees every overrun. */
#pragma once

#include "core/api/text.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

void fuzz_forget_plan(void);                         /* sections, channels and their memory */
const char *fuzz_file(const u8 *bytes, size_t size); /* the path of a file that holds them */
struct text fuzz_terminal(void);                     /* aborts at a control character */
