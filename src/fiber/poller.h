/* Fibers' waits for descriptors, on one epoll. */
#pragma once

#include "control/task.h"

tnr_status tnr_poller_open(void);
void tnr_poller_close(void);

/* Readable when there are fibers to wake. It is negative until one has waited. */
int tnr_poller_descriptor(void);

/* Makes that readable whenever another descriptor is, and returns it. Negative on failure. */
int tnr_poller_include(int descriptor);

/* In a section: wakes the fibers whose descriptors are ready, and returns whether there were any.
 */
bool tnr_poll_descriptors(void);

/* Grows with each call of that. */
uint32_t tnr_poll_count(void);

/* Waits until a descriptor may have one of poll's events, and runs interrupts. It may return for no
 * reason. Returns zero or an error number, such as ETIMEDOUT, or EBADF if it finds that the
 * descriptor was closed meanwhile. Without `may_be_new`, it does not wait for a file that nobody
 * has waited for before. */
int tnr_poller_wait(task *self, int descriptor, short events, uint64_t deadline, bool may_be_new);

/* A socket that a read has found empty is mostly one that answers requests. Waiting first then
 * saves a system call, and gives the other connections their turn. */
void tnr_note_early_read(int descriptor);
bool tnr_read_would_be_early(int descriptor);
