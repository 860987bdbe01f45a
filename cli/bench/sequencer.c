#include "cli/bench/sequencer.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/bench/ledger.h"
#include "runtime/process.h"

/* For all the clients together. Writes beyond it wait, and that counts in their latency. */
enum { IN_FLIGHT_MAX = 16384 };

static void on_request(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)message, (void)body;
    uint64_t *tail = owner;
    connection_send(connection, MESSAGE(MSG_ANSWER, .answer.tail = ++*tail));
}

static void accept_client(void *owner, struct connection *connection, enum service service)
{
    static const struct handler handler = {.message = on_request};
    (void)service;
    connection_adopt(connection, &handler, owner);
}

static void rest(void *owner)
{
    (void)owner;
}

static void stay_quiet(struct host *host)
{
    (void)host;
}

void sequencer_serve(struct layout *layout)
{
    static struct process process;
    static uint64_t tail;
    struct error error;
    process_init(&process, layout, 0);
    process.host.network.accept = accept_client;
    process.host.network.advance = rest;
    process.host.network.owner = &tail;
    if (!process_run(&process, layout->nodes.items[0].address, stay_quiet, &error))
        fprintf(stderr, "cutlog: %s\n", error.message);
    _exit(EXIT_FAILURE);
}

static void on_answer(void *owner, struct connection *connection, const struct message *message,
                      struct slice body)
{
    (void)body;
    struct sequencer_client *client = owner;
    struct sequencer_load *load = client->load;
    if (message->type != MSG_ANSWER || message->answer.tail <= client->position) {
        error_set(&load->error, ERROR_DAMAGED, "the sequencer's positions do not rise");
        return;
    }
    client->position = message->answer.tail;
    client->answered++;
    while (schedule_records(&load->schedule, 0, client->tick) < client->answered)
        client->tick++;
    load->progress_at = connection->network->clock.now;
    load->answers++;
    load->cover += ledger_cover(client->position, client->position + 1);
    /* A load that it cannot keep up with may never get beyond the warm-up's writes. */
    if (load->schedule.tick > load->schedule.warm_tick)
        histogram_add(&load->schedule.latencies,
                      load->progress_at - schedule_time_of(&load->schedule, client->tick), 1);
}

void sequencer_load_init(struct sequencer_load *load, struct network *network,
                         const struct cuts_setup *setup)
{
    static const struct handler handler = {.message = on_answer};
    size_t count = cuts_reporters(setup);
    load->network = network;
    load->progress_at = network->clock.now;
    schedule_init(&load->schedule, setup, (double)(setup->shards * setup->writes) / (double)count);
    while (load->clients.count < count)
        vector_push(&load->clients, (struct sequencer_client){load});
    vector_each (client, &load->clients)
        link_init(&client->link, network, SERVICE_CATALOGUE, &handler, client, LINK_TO_NODE, 0);
}

void sequencer_load_advance(struct sequencer_load *load)
{
    struct schedule *schedule = &load->schedule;
    if (clock_due(&load->network->clock, load->progress_at + CUTS_PATIENCE))
        error_set(&load->error, ERROR_UNAVAILABLE, "the sequencer does not answer");
    schedule_advance(schedule, &load->network->clock);
    bool is_over = schedule->tick == schedule->last_tick;
    uint64_t created = schedule_records(schedule, 0, schedule->tick), asked = 0;
    vector_each (client, &load->clients) {
        if (link_advance(&client->link))
            client->asked = client->answered;
        uint64_t limit = MIN(created, client->answered + IN_FLIGHT_MAX / load->clients.count);
        for (; client->asked < limit && !is_over; client->asked++)
            link_send(&client->link, MESSAGE(MSG_TAIL));
        asked += client->asked;
    }
    load->is_done = is_over && load->answers == asked;
    if (load->is_done && load->cover != ledger_cover(1, load->answers + 1))
        error_set(&load->error, ERROR_DAMAGED, "the positions have a gap or an overlap");
}

void sequencer_load_free(struct sequencer_load *load)
{
    vector_free(&load->clients);
}
