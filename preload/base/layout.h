/* Offsets and sizes that C and assembly share. The C side asserts them. */
#ifndef PMCB_LAYOUT_H
#define PMCB_LAYOUT_H

#ifdef __x86_64__
#define LARGEST_PAGE 4096
#define THREAD_OWN_BYTES 8192
#define THUNK_CALL_BYTES 3
#define STUB_BYTES 20
#define STUB_BINDS_LAZILY 10 /* its second entry */
#else
#define LARGEST_PAGE 65536
#define THREAD_OWN_BYTES 65536
#define STUB_BYTES 16
#endif

#define FAULT_RING_BYTES (64 << 10) /* at most, after the header page */
#define TICK_RING_BYTES (512 << 10)

#define THREAD_FAULT_RING (THREAD_OWN_BYTES + LARGEST_PAGE)
#define THREAD_TICK_RING (THREAD_FAULT_RING + LARGEST_PAGE + FAULT_RING_BYTES)
#define THREAD_BYTES (THREAD_TICK_RING + LARGEST_PAGE + TICK_RING_BYTES)

#define THREAD_TOP 256
#define THREAD_COUNTED_SLOTS 328
#define THREAD_EXITS_UNTIL_REVIEW 336
#define FRAME_SP 8
#define COUNTED_SLOT_MASK 0xffff0

#define MAX_SITES 8192
#define SITE_BYTES 64
#define SITE_TARGET 8
#define SITE_SLOT 16
#define BINDING_BYTES 32
#define BINDING_NUMBER 8

#define MAX_THUNKS 32768
#define THUNK_BYTES 16
#define THUNK_ORIGIN_BYTES 16

#endif
