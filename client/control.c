#include "client/control.h"

/* A leader this slow may have been replaced without knowing it. */
#define PATIENCE (1500 * MILLISECOND)

static void finish(struct control *control, size_t at)
{
    control->questions.items[at]->done = true;
    vector_remove(&control->questions, at);
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct control *control = owner;
    if (message->type != MSG_ANSWER && message->type != MSG_FAILURE) {
        connection_close(connection);
        return;
    }
    control->asked_at = NEVER;
    for (size_t at = control->questions.count; at-- > 0;) {
        struct question *question = control->questions.items[at];
        if (!question->is_asked)
            continue;
        if (message->type == MSG_ANSWER)
            question->answer = message->answer;
        else
            error_set(&question->error, ERROR_INVALID, "%s", message->failure.text);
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
    const u32_vector *voters = &network->layout->voters;
    *control = (struct control){.asked_at = NEVER};
    link_init(&control->link, network, SERVICE_CATALOGUE, &handler, control, voters->items,
              voters->count);
    link_prefer(&control->link, likely_leader);
}

void control_ask(struct control *control, struct question *question)
{
    question->began_at = control->link.network->clock.now;
    vector_push(&control->questions, question);
}

static void expire(struct control *control)
{
    const struct error *cause = &control->link.last_error;
    for (size_t at = control->questions.count; at-- > 0;) {
        struct question *question = control->questions.items[at];
        if (!clock_waited(&control->link.network->clock, question->began_at, question->timeout))
            continue;
        bool is_unknown = question->message.type == MSG_TRIM && question->was_ever_asked;
        error_set(&question->error, is_unknown ? ERROR_UNKNOWN : ERROR_UNAVAILABLE,
                  "no ordering leader answered%s; a majority of the ordering nodes must be up (%s)",
                  is_unknown ? ", so the trim may or may not take effect" : "",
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
    if (control->asked_at != NEVER &&
        clock_due(&control->link.network->clock, control->asked_at + PATIENCE))
        link_close(&control->link);
}

void control_free(struct control *control)
{
    vector_free(&control->questions);
}
