#include "reconfig/member.h"

#include "wire/link.h"

#define LAYOUT_FILE "layout"
/* Changes come in bursts, and producers are waiting on the same disk just then. */
#define SAVE_DELAY (100 * MILLISECOND)

struct member {
    struct host *host;
    member_examiner *examine;
    void *owner;
    struct link to_leader;
    bool is_greeted;
    uint64_t next_pulse;
    u32_vector unreachable;

    struct job saver;
    byte_vector saving; /* Empty unless the saver is at work. */
    uint64_t saved_version, save_at;
};

static bool save(struct disk *disk, const byte_vector *encoded, struct error *error)
{
    return disk_save_checked(disk, LAYOUT_FILE, slice_borrow(encoded->items, encoded->count),
                             error);
}

bool member_save_layout(struct disk *disk, const struct layout *layout, struct error *error)
{
    byte_vector encoded = {0};
    layout_encode(layout, &encoded);
    bool ok = save(disk, &encoded, error);
    vector_free(&encoded);
    return ok;
}

bool member_load_layout(struct disk *disk, struct layout *layout, struct error *error)
{
    struct slice content;
    if (!disk_load_checked(disk, LAYOUT_FILE, &content, error))
        return false;
    bool ok = layout_decode(layout, content.data, content.size);
    slice_release(&content);
    return ok || FAIL(error, ERROR_DAMAGED, LAYOUT_FILE " is damaged");
}

static bool run_saver(struct job *job, struct host *host, struct error *error)
{
    return save(host->disk, &CONTAINER_OF(job, struct member, saver)->saving, error);
}

static void saver_done(struct job *job)
{
    vector_free(&CONTAINER_OF(job, struct member, saver)->saving);
}

static void on_greeting(void *owner, struct connection *connection, const struct message *message,
                        struct slice body)
{
    (void)body;
    struct member *member = owner;
    struct network *network = connection->network;
    if (message->type != MSG_ANSWER) {
        connection_close(connection);
        return;
    }
    member->is_greeted = true;
    member->next_pulse = 0;
    network->leader = member->to_leader.target;
    network->reconfigure(network->owner);
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct member *member = owner;
    /* However briefly it lasted, this was a success, and the next leader is wanted at once. */
    if (member->is_greeted)
        link_hurry(&member->to_leader);
    member->is_greeted = false;
}

struct member *member_create(struct host *host, member_examiner *examine, void *owner)
{
    static const struct handler handler = {.message = on_greeting, .closed = on_closed};
    struct member *member = NEW(struct member);
    *member = (struct member){.host = host,
                              .examine = examine,
                              .owner = owner,
                              .save_at = NEVER,
                              .saver = {run_saver, saver_done},
                              .saved_version = host->network.layout->version};
    link_init(&member->to_leader, &host->network, SERVICE_PULSE, &handler, member, LINK_TO_VOTERS,
              0);
    return member;
}

void member_destroy(struct member *member)
{
    vector_free(&member->unreachable);
    vector_free(&member->saving);
    free(member);
}

void member_advance(struct member *member)
{
    struct network *network = &member->host->network;
    link_advance(&member->to_leader);
    link_watch(&member->to_leader, QUIET_BRIEFLY);
    if (member->is_greeted && clock_every(&network->clock, &member->next_pulse, HEARTBEAT_PERIOD)) {
        member->unreachable.count = 0;
        enum health health = member->examine(member->owner, &member->unreachable);
        link_send(&member->to_leader,
                  MESSAGE(MSG_PULSE, .pulse = {health, SPAN_OF(&member->unreachable)}));
    }
    if (member->saved_version == network->layout->version)
        member->save_at = NEVER;
    else
        member->save_at = MIN(member->save_at, network->clock.now + SAVE_DELAY);
    if (member->saving.count == 0 && clock_due(&network->clock, member->save_at)) {
        member->save_at = NEVER;
        member->saved_version = network->layout->version;
        layout_encode(network->layout, &member->saving);
        member->host->submit(member->host, LANE_UPKEEP, &member->saver);
    }
}
