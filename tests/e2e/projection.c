/* projection SOURCE TARGET [--follow]: for each Paid event of one store, appends the running total
 * to another. It prints a line before and after each append.
 *
 * Only the upstream position guards it against an append that an earlier life left on its way. */
#include <cutlog.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct projection {
    cutlog *log;
    const char *source, *target;
    bool follows;
    uint64_t position, total;
};

static uint64_t amount_of(const cutlog_event *event)
{
    uint64_t amount = 0;
    for (size_t i = 0; i < event->size; i++)
        amount = amount * 10 + (uint64_t)(((const char *)event->data)[i] - '0');
    return amount;
}

/* The position comes first: if the total is newer, the next append is refused. */
static cutlog_status restore(struct projection *self)
{
    self->position = self->total = 0;
    cutlog_status status =
        cutlog_upstream_position(self->log, self->target, self->source, &self->position);
    if (status != CUTLOG_OK && status != CUTLOG_NOT_FOUND)
        return status;
    cutlog_event_read last = {self->target, .limit = 1, .backwards = true};
    cutlog_events *events;
    cutlog_event event;
    if ((status = cutlog_read_events(self->log, &last, &events)) == CUTLOG_OK &&
        (status = cutlog_next_event(events, &event, -1)) == CUTLOG_OK)
        self->total = amount_of(&event);
    cutlog_close_events(events);
    return status == CUTLOG_END ? CUTLOG_OK : status;
}

static cutlog_status apply(struct projection *self, const cutlog_event *event)
{
    bool counts = strcmp(event->type, "Paid") == 0;
    self->total += counts ? amount_of(event) : 0;
    char text[32];
    int size = snprintf(text, sizeof text, "%" PRIu64, self->total);
    cutlog_event total = {"Total", text, (size_t)size, event->tags, event->tag_count};
    cutlog_event_append append = {self->target, &total, counts, .upstream = self->source,
                                  .upstream_position = event->number};
    puts("appending");
    cutlog_status status = cutlog_append_events(self->log, &append, NULL);
    puts(status == CUTLOG_OK ? "appended" : "refused");
    return status;
}

static cutlog_status project(struct projection *self)
{
    cutlog_status status = restore(self);
    cutlog_event_read rest = {self->source, .from = self->position + 1, .follow = self->follows};
    cutlog_events *events = NULL;
    if (status == CUTLOG_OK)
        status = cutlog_read_events(self->log, &rest, &events);
    cutlog_event event;
    while (status == CUTLOG_OK && (status = cutlog_next_event(events, &event, -1)) == CUTLOG_OK)
        status = apply(self, &event);
    cutlog_close_events(events);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    setlinebuf(stdout);
    struct projection self = {.source = argv[1], .target = argv[2], .follows = argc > 3};
    cutlog_status status = cutlog_open(NULL, NULL, &self.log);
    while (status == CUTLOG_OK || status == CUTLOG_CONFLICT)
        status = project(&self);
    if (status != CUTLOG_END)
        fprintf(stderr, "%s\n", cutlog_error());
    cutlog_close(self.log);
    return status != CUTLOG_END;
}
