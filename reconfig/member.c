#include "reconfig/member.h"

#include "base/checksum.h"
#include "wire/link.h"

#define LAYOUT_FILE "layout"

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
    uint64_t seen_version;
    uint32_t saved_members;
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

static uint32_t digest_members(const struct layout *layout)
{
    uint32_t digest = 0;
    vector_each (node, &layout->nodes) {
        uint8_t state[] = {node->facts.standing, node->facts.votes};
        digest =
            checksum(checksum(digest, state, sizeof state), node->address, strlen(node->address));
    }
    return digest;
}

/* The first node that answers supplies the rest. Saving it at each failover would put two more
 * syncs in the way of the producers that are waiting. */
static void save_if_members_changed(struct member *member)
{
    const struct layout *layout = member->host->network.layout;
    member->seen_version = layout->version;
    if (member->saved_members == digest_members(layout))
        return;
    member->saved_members = digest_members(layout);
    layout_encode(layout, &member->saving);
    member->host->submit(member->host, LANE_UPKEEP, &member->saver);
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

                              .saver = {run_saver, saver_done},
                              .saved_members = digest_members(host->network.layout)};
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
        struct message message = {MSG_PULSE};
        member->examine(member->owner, &message.pulse, &member->unreachable);
        message.pulse.unreachable.items = member->unreachable.items;
        message.pulse.unreachable.count = member->unreachable.count;
        link_send(&member->to_leader, &message);
    }
    if (member->seen_version != network->layout->version && member->saving.count == 0)
        save_if_members_changed(member);
}
