/* Descriptors for a moment. The program may need nearly all of them, and a thread may be pre-empted
 * while it has one, so only a few are out at once. */
#pragma once

/* As open(), but it waits up to a second for its turn, or for another thread's descriptor. */
int parspan_borrow(const char *path, int flags);
void parspan_give_back(int fd);
/* In a forked child, which has none of the threads that had one. */
void parspan_borrowed_forget(void);
