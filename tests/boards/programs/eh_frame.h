/* On 32-bit ARM, gcc puts its unwind tables where Debian's perf does not look. */
__asm__(".cfi_sections .eh_frame");
