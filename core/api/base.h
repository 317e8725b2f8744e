/* Types and macros that every file uses. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64; /* so that %llu is right everywhere */
typedef int s32;
typedef long long s64;

#define KIB 1024U
#define MIB (1024U * KIB)

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S  1000000000ULL

#define ARRAY_SIZE(array)     (sizeof(array) / sizeof((array)[0]))
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
#define PRINTF(at)            __attribute__((format(printf, (at), (at) + 1)))

/* Each argument is evaluated once, since a clock or a ring's head may move between two reads. */
#define MIN(a, b)                 PICK(a, <, b, __COUNTER__)
#define MAX(a, b)                 PICK(a, >, b, __COUNTER__)
#define PICK(a, beats, b, number) PICK_AS(a, beats, b, number)
#define PICK_AS(a, beats, b, number)                                                               \
	__extension__({                                                                            \
		__typeof__(1 ? (a) : (b)) left_##number = (a), right_##number = (b);               \
		left_##number beats right_##number ? left_##number : right_##number;               \
	})

static inline u64 less_or_zero(u64 value, u64 subtrahend)
{
	return value > subtrahend ? value - subtrahend : 0;
}

#define container_of(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* For what one thread publishes and another reads. ARMv5 has no atomics wider than a word. */
#define load_acquire(place)         __atomic_load_n(WORD_AT_MOST(place), __ATOMIC_ACQUIRE)
#define store_release(place, value) __atomic_store_n(WORD_AT_MOST(place), value, __ATOMIC_RELEASE)
#define WORD_AT_MOST(place)                                                                        \
	__extension__({                                                                            \
		_Static_assert(sizeof(__typeof__(*(place))) <= sizeof(long),                       \
			       "too wide to be atomic");                                           \
		place;                                                                             \
	})

/* The generated config.h defines every bool symbol, as 0 or 1. */
#define IS_ENABLED(symbol) (symbol)

/*
 * REGISTER(verb, help) = { ... }; puts a const struct verb in a linker section, where
 * for_each_registered(verb, v) finds it. The order of entries means nothing.
 */
#if __has_attribute(retain)
#define KEEP used, retain
#else
#define KEEP used
#endif

#define REGISTER(type, id)                                                                         \
	static const struct type type##_##id                                                       \
		__attribute__((KEEP, section("mrec_" #type), aligned(__alignof__(struct type))))

#define DECLARE_REGISTRY(type)                                                                     \
	extern const struct type __start_mrec_##type[] __attribute__((weak));                      \
	extern const struct type __stop_mrec_##type[] __attribute__((weak))

#define for_each_registered(type, entry)                                                           \
	for (const struct type *entry = __start_mrec_##type; (entry) < __stop_mrec_##type;         \
	     (entry)++)
