#include "client/control.h"

/* A leader this slow may have been replaced without knowing it. */
#define PATIENCE (1500 * MILLISECOND)

static void finish(struct control *control, size_t at)
{
    control->questions.items[at]->done = true;
    vector_remove(&control->questions, at);
    control->has_finished = true;
    network_advance_again(control->link.network);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct control *control = owner;
    if (message->type != MSG_ANSWER && message->type != MSG_REGISTRY &&
        message->type != MSG_ARCHIVE && message->type != MSG_FAILURE) {
        connection_close(connection);
        return;
    }
    control->asked_at = NEVER;
    link_hurry(&control->link);
    for (size_t at = control->questions.count; at-- > 0;) {
        struct question *question = control->questions.items[at];
        if (!question->is_asked)
            continue;
        if (message->type == MSG_ANSWER)
            question->answer = message->answer;
        else if (message->type == MSG_FAILURE)
            error_set(&question->error, message->failure.code, "%s", message->failure.text);
        else if (question->message.type == MSG_LIST_BOOKMARKS ||
                 question->message.type == MSG_INQUIRE)
            message_encode(message, &question->listing);
        finish(control, at);
    }
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct control *control = owner;
    control->asked_at = NEVER;
    vector_each (question, &control->questions)
        (*question)->is_asked = false;
}

void control_init(struct control *control, struct network *network, uint32_t likely_leader)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};

    *control = (struct control){.asked_at = NEVER};
    link_init(&control->link, network, SERVICE_CATALOGUE, &handler, control, LINK_TO_VOTERS, 0);
    control->link.target = likely_leader;
}

void control_ask(struct control *control, struct question *question)
{
    struct message *message = &question->message;
    uint64_t request = random_next(&control->link.network->random) | 1;
    if (message->type == MSG_TRIM)
        message->trim.request = request;
    else if (message->type == MSG_CHANGE)
        message->change.request = request;
    else if (message->type == MSG_TOPIC)
        message->topic.request = request;
    else if (message->type == MSG_PARTITION)
        message->partition.request = request;
    else if (message->type == MSG_CLAIM)
        message->claim.request = request;
    else if (message->type == MSG_BOOKMARK && message->bookmark.epoch == 0)
        message->bookmark.request = request;
    question->began_at = control->link.network->clock.now;
    vector_push(&control->questions, question);
}

void control_withdraw(struct control *control, const struct question *question)
{
    for (size_t at = 0; at < control->questions.count; at++)
        if (control->questions.items[at] == question)
            finish(control, at);
}

static bool is_read(enum message_type type)
{
    return type == MSG_TAIL || type == MSG_CHECK_CLAIM || type == MSG_LIST_BOOKMARKS ||
           type == MSG_INQUIRE;
}

static void expire(struct control *control)
{
    const struct error *cause = &control->link.last_error;
    for (size_t at = control->questions.count; at-- > 0;) {
        struct question *question = control->questions.items[at];
        if (!clock_waited(&control->link.network->clock, question->began_at, question->timeout))
            continue;
        bool is_unknown = !is_read(question->message.type) && question->was_ever_asked;
        error_set(&question->error, is_unknown ? ERROR_UNKNOWN : ERROR_UNAVAILABLE,
                  "no ordering leader answered%s; a majority of the ordering nodes must be up (%s)",
                  is_unknown ? ", so the change may or may not take effect" : "",
                  cause->code ? cause->message : "timed out");
        finish(control, at);
    }
}

/* One answer serves every tail that was wanted before it was asked for. */
static void ask_first(struct control *control)
{
    const struct question *first = control->questions.items[0];
    link_send(&control->link, &first->message);
    control->asked_at = control->link.network->clock.now;
    vector_each (item, &control->questions) {
        struct question *question = *item;
        if (question == first ||
            (first->message.type == MSG_TAIL && question->message.type == MSG_TAIL))
            question->is_asked = question->was_ever_asked = true;
    }
}

void control_advance(struct control *control)
{
    expire(control);
    if (control->questions.count == 0)
        return;
    link_advance(&control->link);
    if (control->link.connection && control->asked_at == NEVER)
        ask_first(control);
    link_watch(&control->link, QUIET_BRIEFLY);
    if (control->asked_at != NEVER &&
        clock_due(&control->link.network->clock, control->asked_at + PATIENCE))
        link_close(&control->link);
}

void control_free(struct control *control)
{
    link_end(&control->link);
    vector_free(&control->questions);
}
