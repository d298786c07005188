/* How C and assembly find the slot in which the waiters for a lock are noted (holders.c). */
#ifndef PMCB_LOCK_SLOTS_H
#define PMCB_LOCK_SLOTS_H

#define LOCK_SLOT_BITS 9
#define LOCK_SLOT_FACTOR 0x61c88647 /* times the low half of the address; the top bits of that half count */

#endif
