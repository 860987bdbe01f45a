#include "client/caller.h"

#include "base/limits.h"
#include "base/memory.h"

#define EXPIRE_PERIOD (50 * MILLISECOND)
/* The leader then tells us of each change, so this only makes sure that we are still with it. */
#define ASK_PERIOD (100 * MILLISECOND)
#define CALL_WEIGHT KIB

void caller_init(struct caller *caller, struct control *control)
{
    struct network *network = control->link.network;
    *caller = (struct caller){control, network, .id = random_next(&network->random)};
}

void caller_start(struct caller *caller, struct call *call)
{
    call->message.client = caller->id;
    call->message.sequence = ++caller->last_sequence;
    call->began_at = caller->network->clock.now;
    call->weight = CALL_WEIGHT + call->body.size;
    caller->weight += call->weight;
    vector_push(&caller->unsent, call);
}

static void finish(struct caller *caller, struct call *call, enum error_code code,
                   struct slice answer)
{
    if (call->channel)
        call->channel->calls--;
    if (call->has_slot) {
        caller->slots.items[call->message.slot] = NULL;
        vector_push(&caller->free_slots, call->message.slot);
    }
    slice_release(&call->body);
    call->channel = NULL;
    call->code = code;
    call->answer = slice_keep(answer);
    vector_push(&caller->finished, call);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct channel *channel = owner;
    struct caller *caller = channel->caller;
    const struct msg_reply *reply = &message->reply;
    if (message->type != MSG_REPLY || reply->slot >= caller->slots.count) {
        connection_lost(connection, "its answer makes no sense");
        return;
    }
    struct call *call = caller->slots.items[reply->slot];
    link_hurry(&channel->link);
    if (call && call->channel == channel && call->message.sequence == reply->sequence)
        finish(caller, call, reply->code, body);
}

static int by_sequence(const void *left, const void *right)
{
    uint64_t a = (*(struct call *const *)left)->message.sequence;
    uint64_t b = (*(struct call *const *)right)->message.sequence;
    return (a > b) - (a < b);
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct channel *channel = owner;
    struct caller *caller = channel->caller;
    if (channel->calls == 0)
        return;
    vector_each (item, &caller->slots) {
        struct call *call = *item;
        if (!call || call->channel != channel)
            continue;
        call->channel = NULL;
        call->message.is_resent = true;
        vector_push(&caller->unsent, call);
    }
    channel->calls = 0;
    qsort(caller->unsent.items, caller->unsent.count, sizeof(struct call *), by_sequence);
}

static struct channel *channel_to(struct caller *caller, uint32_t node)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    vector_each (channel, &caller->channels)
        if ((*channel)->link.target == node)
            return *channel;
    struct channel *channel = NEW(struct channel);
    channel->caller = caller;
    link_init(&channel->link, caller->network, SERVICE_CALLS, &handler, channel, LINK_TO_NODE,
              node);
    vector_push(&caller->channels, channel);
    return channel;
}

static uint32_t route(const struct caller *caller, const struct call *call)
{
    if (call->message.kind == CALL_REPORT)
        return call->node;
    const struct partition_facts *facts =
        map_route(&caller->network->layout->map, call->message.table, call->message.name);
    return facts ? facts->owner : NO_NODE;
}

static void follow_map(struct caller *caller)
{
    caller->layout_version = caller->network->layout->version;
    vector_each (call, &caller->slots)
        if (*call && (*call)->channel && (*call)->channel->link.target != route(caller, *call))
            link_end(&(*call)->channel->link);
    vector_each (channel, &caller->channels)
        (*channel)->link.retry_at = (*channel)->link.backoff = 0;
}

static void time_out(struct caller *caller, struct call *call)
{
    uint32_t node = route(caller, call);
    const struct error *cause = node == NO_NODE ? &caller->control->link.last_error
                                                : &channel_to(caller, node)->link.last_error;
    bool is_unknown = call->message.kind == CALL_COMMAND && call->has_slot;
    char *reason =
        format_string("no partition server answered for \"%s\"%s (%s)", call->message.name,
                      is_unknown ? ", so the change may or may not take effect" : "",
                      cause->code ? cause->message : "`cutlog partition list` may show why");
    finish(caller, call, is_unknown ? ERROR_UNKNOWN : ERROR_UNAVAILABLE,
           slice_borrow(reason, strlen(reason)));
    free(reason);
}

void caller_give_up(struct caller *caller, struct call *call)
{
    size_t at =
        vector_search(&caller->unsent, other, (*other)->message.sequence < call->message.sequence);
    if (at < caller->unsent.count && caller->unsent.items[at] == call)
        vector_remove(&caller->unsent, at);
    else if (!call->channel)
        return;
    time_out(caller, call);
}

static bool is_late(struct caller *caller, const struct call *call)
{
    return clock_waited(&caller->network->clock, call->began_at, call->timeout);
}

static void expire(struct caller *caller)
{
    size_t kept = 0;
    vector_each (call, &caller->unsent) {
        if (is_late(caller, *call))
            time_out(caller, *call);
        else
            caller->unsent.items[kept++] = *call;
    }
    caller->unsent.count = kept;
    caller->has_slow_call = false;
    vector_each (call, &caller->slots) {
        if (*call && is_late(caller, *call))
            time_out(caller, *call);
        caller->has_slow_call |=
            *call && caller->network->clock.now - (*call)->began_at > SUSPECT_AFTER;
    }
}

/* The last to be freed is used first, so that a client leaves few receipts. */
static bool take_slot(struct caller *caller, struct call *call)
{
    if (caller->free_slots.count == 0 && caller->slots.count == CALL_SLOTS)
        return false;
    if (caller->free_slots.count == 0) {
        vector_push(&caller->free_slots, (uint32_t)caller->slots.count);
        vector_push(&caller->slots, NULL);
    }
    call->message.slot = caller->free_slots.items[--caller->free_slots.count];
    caller->slots.items[call->message.slot] = call;
    return call->has_slot = true;
}

static bool send_call(struct caller *caller, struct call *call)
{
    uint32_t node = route(caller, call);
    if (node == NO_NODE)
        return false;
    struct channel *channel = channel_to(caller, node);
    link_advance(&channel->link);
    if (!link_has_room(&channel->link, 2 * CALL_BYTES_MAX) ||
        (!call->has_slot && !take_slot(caller, call)))
        return false;
    link_send_with(&channel->link, MESSAGE(MSG_CALL, .call = call->message), &call->body, 1);
    call->channel = channel;
    channel->calls++;
    return true;
}

static void send_calls(struct caller *caller)
{
    size_t kept = 0;
    vector_each (call, &caller->unsent)
        if (!send_call(caller, *call))
            caller->unsent.items[kept++] = *call;
    caller->unsent.count = kept;
}

/* Our map may be stale if a server cannot be reached, or is cut off from the leader and so cannot
 * answer. The table may also not be in it at all. */
static void ask_if_stuck(struct caller *caller, bool has_trouble)
{
    struct clock *clock = &caller->network->clock;
    const struct call *first = caller->unsent.count > 0 ? caller->unsent.items[0] : NULL;
    struct message message = {MSG_TAIL};
    caller->is_asking &= !caller->question.done;
    if (caller->is_asking || !(has_trouble || (first && route(caller, first) == NO_NODE)) ||
        !clock_due(clock, caller->ask_at))
        return;
    if (first && first->message.kind != CALL_REPORT &&
        !map_route(&caller->network->layout->map, first->message.table, ""))
        message = *MESSAGE(MSG_PARTITION, .partition = {0, PARTITION_CREATE, first->message.table});
    caller->question = (struct question){message, NEVER};
    caller->is_asking = true;
    caller->ask_at = clock->now + ASK_PERIOD;
    control_ask(caller->control, &caller->question);
}

void caller_advance(struct caller *caller)
{
    if (caller->unsent.count == 0 && caller->free_slots.count == caller->slots.count)
        return;
    if (caller->layout_version != caller->network->layout->version)
        follow_map(caller);
    if (clock_every(&caller->network->clock, &caller->expire_at, EXPIRE_PERIOD))
        expire(caller);
    send_calls(caller);
    bool has_trouble = caller->has_slow_call;
    vector_each (item, &caller->channels) {
        struct channel *channel = *item;
        if (channel->calls > 0)
            link_watch(&channel->link, QUIET_BRIEFLY);
        has_trouble |= channel->link.failing_since != NEVER &&
                       (channel->calls > 0 || caller->unsent.count > 0);
    }
    ask_if_stuck(caller, has_trouble);
}

void caller_free(struct caller *caller)
{
    vector_each (channel, &caller->channels) {
        link_end(&(*channel)->link);
        free(*channel);
    }
    vector_free(&caller->channels);
    vector_free(&caller->unsent);
    vector_free(&caller->slots);
    vector_free(&caller->free_slots);
    vector_free(&caller->finished);
}

bool call_succeeded(const struct call *call, struct error *error)
{
    return !call->code ||
           FAIL(error, call->code, "%.*s", (int)call->answer.size, (const char *)call->answer.data);
}

void call_release(struct call *call)
{
    slice_release(&call->answer);
}
