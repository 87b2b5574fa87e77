// The library links to nothing. It finds the C library in the process that loads it, so it works with glibc and musl.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

enum { CHANNEL = 3 };

// Ends the process unless ok. One that is only partly confined must not go on.
void must(bool ok, const char *what);

// Sends `ready` with the report, and answers the tier's requests. It returns only in a child, which is then confined and
// in its own copy of the program. The result says whether the child has time to warm up, because no call has come yet.
// before runs once in the server, and after in each child.
EXPORT bool tierhost_serve(const char *report, void (*before)(void), void (*after)(void));

// Polls the channel for a moment before the caller blocks on it, in a child that had time to warm up. Waking a core that
// has gone idle takes longer than most host calls, and this also keeps the tier and the host together on another core.
EXPORT void tierhost_expect_answer(void);
