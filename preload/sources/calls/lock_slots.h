/* How C and assembly find out whether a lock has waiters (holders.c). */
#ifndef PMCB_LOCK_SLOTS_H
#define PMCB_LOCK_SLOTS_H

#define LOCK_SLOT_BITS 9
#define LOCK_SLOT_FACTOR 0x61c88647 /* times the low half of the address; the top bits of that half count */

/*
 * The first word of a mutex that has nobody to wake; that of a read-write lock that is held never is this.
 * Under contention most releases are such, while the last waiter to be woken is still on its way.
 */
#define LOCK_HAS_NO_SLEEPERS 1

#endif
