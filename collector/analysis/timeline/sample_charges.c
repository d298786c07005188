#include "analysis/timeline/sample_charges.h"
#include "analysis/profile/thread_reader.h"
#include "format/samples.h"

/* A negative `sign` takes the sample's amount away. False for an event that the profile lacks. */
static bool make_charge(const struct thread_reader *reader, const struct stored_sample *sample, uint32_t node,
                        double sign, struct charge *charge)
{
    double amount = sign * (double)sample->amount;
    uint64_t length = sample->length < UINT64_MAX - sample->time ? sample->length : 0;
    *charge = (struct charge){.thread = charge->thread,
                              .node = node,
                              .path = reader->nodes[node].draft->index,
                              .time = {sample->time, sample->time + length}};
    if (sample->kind >= SAMPLE_FIRST_EVENT) {
        uint32_t column = sample->kind - SAMPLE_FIRST_EVENT;
        if (column >= reader->stored.event_count || reader->events[column].event < 0)
            return false;
        charge->costs[reader->events[column].event] = amount * reader->events[column].scale;
        return true;
    }
    charge->costs[EVENT_WALL] = amount;
    *(sample->kind == SAMPLE_CPU       ? &charge->costs[EVENT_CPU]
      : sample->kind == SAMPLE_BLOCKED ? &charge->blocked
                                       : &charge->preempted) = amount;
    charge->variance = sample->kind == SAMPLE_CPU && sign > 0 ? amount * amount : 0;
    return true;
}

void samples_charge(const struct profile *profile, uint32_t thread, const struct charge_visitor *visitor)
{
    struct thread_reader reader = {.profile = profile};
    if (!(profile->threads[thread].flags & THREAD_SAMPLED) || !thread_reader_open(&reader, thread))
        return;
    for (struct stored_node row; thread_reader_next(&reader, &row);)
        continue;
    struct wire_reader rows = wire_reader(reader.stored.samples.bytes, reader.stored.samples.size);
    struct charge charge = {.thread = thread};
    for (struct stored_sample sample = {0}; get_sample(&rows, &sample);) {
        if (sample.node >= reader.node_count || sample.measured_node >= reader.node_count ||
            !make_charge(&reader, &sample, sample.node, 1, &charge))
            continue;
        if (profile->threads[thread].flags & THREAD_WITHOUT_SHIM && visitor->measured)
            visitor->measured(visitor->context, &charge,
                              &(struct charge){.thread = thread, .time = charge.time});
        if (sample.node == sample.measured_node && sample.node)
            continue;
        if (reader.nodes[sample.node].kind == NODE_PART) {
            if (visitor->part)
                visitor->part(visitor->context, &charge);
            continue;
        }
        visitor->charge(visitor->context, &charge);
        if (sample.measured_node && make_charge(&reader, &sample, sample.measured_node, -1, &charge))
            visitor->charge(visitor->context, &charge);
    }
    thread_reader_free(&reader);
}
