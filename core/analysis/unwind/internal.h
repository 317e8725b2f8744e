/*
 * Tables and instructions are both reduced to a `struct rule`, which is cached for each address.
 * Offsets and addresses within a file have 32 bits and may wrap: only their differences matter.
 */
#pragma once

#include "core/api/unwind.h"

#define BITS(word, low, count) (((word) >> (low)) & ((1U << (count)) - 1))

static inline s32 sign_extend(u32 value, unsigned bits)
{
	return (s32)(value << (32 - bits)) >> (32 - bits);
}

/* Registers have the numbers that instructions use. These three exist only as a value's base. */
enum {
	NR_REGISTERS = 32,
	BASE_ZERO = NR_REGISTERS,
	BASE_CALLER_SP,
	NR_BASES
};

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_SUM,   /* base + offset */
	VALUE_LOADED /* the word at base + offset, plus addend */
};

/* A value in terms of a frame's registers and stack. */
struct value {
	s32 offset;
	int16_t addend;
	u8 base;
	u8 kind;
};

static inline struct value sum_of(unsigned base, u32 offset)
{
	return (struct value){.kind = VALUE_SUM, .base = base, .offset = offset};
}

static inline struct value loaded_from(unsigned base, u32 offset)
{
	return (struct value){.kind = VALUE_LOADED, .base = base, .offset = offset};
}

/* What is recovered for a caller besides sp: its pc, and two registers that may hold a frame. */
enum kept {
	KEPT_RETURN,
	KEPT_FRAME,
	KEPT_OTHER_FRAME,
	NR_KEPT
};

enum rule_kind {
	/* The stack ends here. */
	RULE_NONE,
	RULE_OUTERMOST, /* at the thread's entry */
	RULE_NO_FILE,

	/* There is a caller. */
	RULE_TABLE,
	RULE_GUESS, /* it holds only if it gives an address that follows a call */
	RULE_SIGNAL /* the caller was interrupted */
};

struct rule {
	struct value sp; /* the caller's */
	struct value kept[NR_KEPT];
};

/* A place in a file's code. In Thumb code, bit 0 of the offset is set. */
struct code {
	uintptr_t file;
	u32 offset;
};

struct path;
struct unwinder;

struct arch {
	u8 word_size;
	u8 sp;
	u8 kept[NR_KEPT];   /* on x86, KEPT_RETURN names a register that does not exist */
	bool pushes_return; /* a call pushes the return address, for want of a link register */
	u8 code_alignment;
	u8 perf_pc;
	u8 call_number;        /* the register for a system call's number */
	u8 exit_call;          /* system calls */
	u8 signal_calls[2];    /* sigreturn and rt_sigreturn */
	u16 contexts[2];       /* where each of those finds the saved registers, from sp */
	u8 saved[1 + NR_KEPT]; /* which words of those are sp and the kept registers */
	u16 machine;           /* e_machine */
	const u8 *from_perf;   /* the numbers of perf's first 24 registers, or NULL if the same */
	const u8 *from_dwarf;  /* likewise for the first 16 of DWARF */

	/* Applies one instruction to the path, and gives its enum flow. */
	int (*step)(struct unwinder *unwinder, struct path *path);
	bool (*follows_call)(struct unwinder *unwinder, struct code code);
	bool (*opens_frame)(struct unwinder *unwinder, struct code code); /* as a prologue does */
};

extern const struct arch unwind_x86_64, unwind_i386, unwind_arm64, unwind_arm;

struct span {
	u32 offset, size;
};

#define MAX_SEGMENTS 6

struct elf_file {
	uintptr_t id;
	u16 machine; /* 0: not an ELF file that can be read */
	u16 nr_segments;
	u32 entry; /* an address */
	struct span eh_frame_hdr, eh_frame, debug_frame, exidx;
	struct {
		u32 address;
		struct span span;
	} segments[MAX_SEGMENTS];
};

#define INDEX_PARTS 96
#define INDEX_ZONES 128

/* For a table without a sorted index: which zones of the code each part of it describes. */
struct frame_index {
	uintptr_t file;
	u32 table;   /* its offset */
	u32 scanned; /* the offset of the first entry that is not indexed yet */
	u32 zone_size;
	struct {
		u32 first; /* the offset of its first entry */
		u32 zones[INDEX_ZONES / 32];
	} parts[INDEX_PARTS];
};

/* What is known of one address. */
struct site {
	struct code code;
	bool is_interrupted; /* it is the pc of a sample or of a signal, not a return address */
	bool follows_call;
	u8 kind;
	u8 failures;
	struct rule rule;
};

#define BLOCK_SIZE 1024

struct block {
	struct code start;
	u32 last_use;
	u8 bytes[BLOCK_SIZE];
};

/* One way through a function, with the registers in terms of those at its start. */
struct path {
	struct code code;
	u32 target;    /* of the last instruction, if it is a jump or a branch */
	u8 condition;  /* of the last ARM instruction */
	u8 entry_size; /* not 0 while it passes the table of a Thumb switch statement */
	u8 last_case;  /* what was last compared with, which gives the length of that table */
	u32 table;
	bool has_called;
	bool has_jumped, has_called_since_jump; /* for i386 */
	s32 sp_at_jump;
	s32 sp_at_call;              /* the highest at any of its calls */
	struct value slots[NR_KEPT]; /* where it saved the kept registers */
	struct value registers[NR_REGISTERS];
};

#define MAX_PENDING  32
#define VISITED_BITS 32768
#define MAX_FILES    16

struct unwinder {
	struct unwind_files files;
	struct site *sites;
	struct block *blocks, *last_block;
	struct frame_index *indexes;
	u32 site_sets, block_sets, nr_indexes;
	u32 clock, next_index, next_file;

	/* The stack being unwound. */
	const struct arch *arch;
	const struct unwind_sample *sample;
	u64 stack_start;
	s32 fuel;                     /* the work that it may still take */
	bool is_in_vdso;              /* while a rule is being made */
	struct code plausible_caller; /* what rule_is_plausible() last found */
	struct registers {
		u64 pc;
		u64 known; /* a bit for each register */
		u64 values[NR_BASES];
	} frame;

	struct path pending[MAX_PENDING];
	u8 visited[VISITED_BITS / 8];
	struct elf_file elf_files[MAX_FILES]; /* this and all that follows is cache */
};

/* unwind.c */
/* Whether the rule, applied to the current frame, gives an address that can be a caller's. */
bool rule_is_plausible(struct unwinder *unwinder, const struct rule *rule);
/* Whether it gives any pc, and an sp that lies further up the same stack. */
bool signal_is_plausible(struct unwinder *unwinder, const struct rule *rule);

/* cache.c */
/* Little-endian, of up to 4 bytes. What lies outside the file reads as zero. */
u32 file_peek(struct unwinder *unwinder, uintptr_t file, u32 offset, unsigned size);
/* Gives the cached site, or else a blank one, with no file, for the caller to fill. */
struct site *site_find(struct unwinder *unwinder, struct code code, bool is_interrupted);

/* Reads a part of a file in order. Past its end, it gives zeros and sets has_failed. */
struct stream {
	struct unwinder *unwinder;
	const struct elf_file *elf;
	u32 at, end;
	bool has_failed;
};

u32 stream_read(struct stream *stream, unsigned size); /* the low 32 bits */
u32 stream_uleb(struct stream *stream);
s32 stream_sleb(struct stream *stream);

/* file.c */
/* NULL unless it is a file of the current architecture. Valid until the next call. */
const struct elf_file *elf_file_find(struct unwinder *unwinder, uintptr_t file);
u32 elf_file_address(const struct elf_file *elf, u32 offset);
struct span elf_file_rest(const struct elf_file *elf, u32 address); /* of its segment */

/* cfi_find.c */
struct fde {
	u32 start, size; /* of the code */
	u32 code_factor, data_factor, return_column;
	u8 encoding;
	bool has_augmentation;
	struct stream initial, program; /* the CIE's instructions, and its own */
};

bool fde_find(struct unwinder *unwinder, const struct elf_file *elf, bool in_debug_frame,
	      u32 address, struct fde *fde);
u32 stream_pointer(struct stream *stream, u8 encoding);

/* cfi.c, exidx.c */
enum rule_kind cfi_rule(struct unwinder *unwinder, const struct elf_file *elf, bool in_debug_frame,
			u32 address, struct rule *rule);
bool exidx_rule(struct unwinder *unwinder, const struct elf_file *elf, u32 address,
		struct rule *rule);

/* guess.c */
/* Recognises the code that returns from a signal handler, or ends a thread. */
enum rule_kind guess_stub(struct unwinder *unwinder, struct code code, struct rule *rule);
bool guess_is_start(struct unwinder *unwinder, const struct elf_file *elf, struct code code,
		    bool is_interrupted);
bool guess_rule(struct unwinder *unwinder, struct code code, bool is_interrupted,
		struct rule *rule);
enum rule_kind guess_in_vdso(struct unwinder *unwinder, bool is_interrupted, struct rule *rule);

/* arm.c */
bool arm_is_thumb(struct unwinder *unwinder, struct code code);
