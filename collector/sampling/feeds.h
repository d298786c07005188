/* The perf events that feed the rings. Threads and children inherit them, and they end with our process. */
#ifndef PMCB_SAMPLING_FEEDS_H
#define PMCB_SAMPLING_FEEDS_H

#include "common/events.h"
#include "format/samples.h"
#include "sampling/rings.h"
#include "unwind/walk.h"

struct feed {
    struct perf_event_attr attr;
    uint8_t kind; /* enum sample_kind */
    unsigned weight;
};

struct feeds {
    struct rings rings;
    struct feed all[3 + MAX_EVENTS * MAX_CORE_KINDS]; /* news, ticks, and then those that may fail to open */
    unsigned count;
    bool sees_kernel;
    uint64_t tick_period;
    struct open_feed *open;
};

/* Such an event follows the ticks. */
bool feeds_is_clock(const struct event *event);

/* Leaves in the list those that get samples of their own. */
void feeds_choose_events(struct event_list *events);

/* These return 0 or an errno. */
int feeds_prepare(struct feeds *feeds, const struct event_list *events);

/* Opens them on a thread. For 0 they wait, unused, until a child of this thread calls exec. */
int feeds_open(struct feeds *feeds, pid_t thread);

/* Stops or starts the ticks, and the samples of switches. */
void feeds_set_ticking(const struct feeds *feeds, bool is_ticking);

/* The share of the threads' time for which an event had a counter. */
double feeds_running_share(const struct feeds *feeds, unsigned kind);

void feeds_close(struct feeds *feeds);

/* True if the event that a record names writes to a ring of news. */
bool feeds_is_news(const struct feeds *feeds, uint64_t id);

struct raw_sample {
    uint8_t kind; /* a switch is SAMPLE_BLOCKED, whatever follows it */
    bool is_fault;
    uint64_t amount;
    const uint64_t *kernel_frames; /* the innermost first, among perf's markers of context */
    size_t kernel_frame_count;
    bool is_native; /* a program of our own word size */
    struct registers registers;
    const uint8_t *stack;
    size_t stack_bytes;
};

/* For other events, whose samples then end with the registers and that much of the stack. */
void feeds_ask_for_stack(struct perf_event_attr *attr, uint32_t bytes);
void feeds_decode_stack(const uint64_t *words, struct raw_sample *sample);

/* Takes a PERF_RECORD_SAMPLE apart. */
bool feeds_decode(const struct feeds *feeds, const struct perf_event_header *record,
                  struct raw_sample *sample);

#endif
