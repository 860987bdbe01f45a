/* `cutlog events head`, `upstream`, `save` and `load`: what a store keeps beside its events. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/input.h"
#include "cli/json_text.h"

struct request {
    struct client_flags flags;
    const char *store, *name;
    const char *data, *path;
    uint64_t position;
};

static int act(const struct request *request, bool (*action)(cutlog *, const struct request *))
{
    cutlog *log = open_client(&request->flags);
    int status = finish_output(log && action(log, request) ? EXIT_DONE : EXIT_FAILED);
    cutlog_close(log);
    return status;
}

/* `name` says what the second operand is, if there is one. */
static struct request parse_request(int argc, char **argv, const char *name)
{
    struct request request = {.flags = parse_client_flags(argc, argv)};
    request.store = required_operand(argc, argv, "the store's name");
    request.name = name ? required_operand(argc, argv, name) : NULL;
    expect_no_more_operands(argc, argv);
    return request;
}

static void print_number(const struct request *request, const char *key, uint64_t number)
{
    if (request->flags.json)
        printf("{\"%s\":%" PRIu64 "}\n", key, number);
    else
        printf("%" PRIu64 "\n", number);
}

static bool print_head(cutlog *log, const struct request *request)
{
    cutlog_events *events;
    cutlog_event_read nothing = {request->store, .from = INT64_MAX};
    if (!succeeded(cutlog_read_events(log, &nothing, &events)))
        return false;
    print_number(request, "head", cutlog_head(events));
    cutlog_close_events(events);
    return true;
}

static int run_head(int argc, char **argv)
{
    struct request request = parse_request(argc, argv, NULL);
    return act(&request, print_head);
}

static bool print_upstream(cutlog *log, const struct request *request)
{
    uint64_t position;
    if (!succeeded(cutlog_upstream_position(log, request->store, request->name, &position)))
        return false;
    print_number(request, "position", position);
    return true;
}

static int run_upstream(int argc, char **argv)
{
    struct request request = parse_request(argc, argv, "the upstream's name");
    return act(&request, print_upstream);
}

static bool save(cutlog *log, const struct request *request)
{
    byte_vector data = {0};
    bool ok = take_input(request->data, request->path, "a snapshot", RECORD_BYTES_MAX, &data) &&
              succeeded(cutlog_save_aggregate(
                  log, request->store, request->name,
                  &(cutlog_aggregate){request->position, data.items, data.count}));
    vector_free(&data);
    if (ok && request->flags.json)
        print_number(request, "position", request->position);
    return ok;
}

static int run_save(int argc, char **argv)
{
    static const struct option options[] = {
        {"file", required_argument, NULL, 'f'}, CLIENT_OPTIONS, {0}};
    struct request request = {0};
    while (next_option(argc, argv, options, &request.flags) != -1)
        request.path = sole_option("file", request.path);
    request.store = required_operand(argc, argv, "the store's name");
    request.name = required_operand(argc, argv, "the snapshot's name");
    request.position = number_operand(argc, argv, "the position of its last event", 0, INT64_MAX);
    request.data = next_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    if (request.data && request.path)
        usage_error("give the data or --file, not both");
    return act(&request, save);
}

static void print_as_json(const cutlog_aggregate *aggregate)
{
    byte_vector line = {0};
    put_json_syntax(&line, "{\"position\":");
    put_json_number(&line, aggregate->number);
    put_json_data(&line, aggregate->data, aggregate->size);
    put_json_syntax(&line, "}\n");
    fwrite(line.items, 1, line.count, stdout);
    vector_free(&line);
}

static bool load(cutlog *log, const struct request *request)
{
    cutlog_aggregate *aggregate;
    if (!succeeded(cutlog_load_aggregate(log, request->store, request->name, &aggregate)))
        return false;
    if (request->flags.json)
        print_as_json(aggregate);
    else
        fwrite(aggregate->data, 1, aggregate->size, stdout);
    free(aggregate);
    return true;
}

static int run_load(int argc, char **argv)
{
    struct request request = parse_request(argc, argv, "the snapshot's name");
    return act(&request, load);
}

const struct command events_head_command = {
    "events head", "Print the position of a store's last event",
    "Usage: cutlog events head STORE [OPTION]...\n"
    "\n"
    "It is 0 for a store with no events.\n"
    "\n"
    "  --json               Print {\"head\":N}\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog events head shop\n",
    run_head};

const struct command events_upstream_command = {
    "events upstream", "Print how far a projection has read",
    "Usage: cutlog events upstream STORE NAME [OPTION]...\n"
    "\n"
    "Prints what `cutlog events append STORE --upstream NAME=N` last recorded. It fails if\n"
    "nothing has been.\n"
    "\n"
    "  --json               Print {\"position\":N}\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog events upstream invoices shop\n",
    run_upstream};

const struct command events_save_command = {
    "events save", "Save a snapshot of an aggregate",
    "Usage: cutlog events save STORE NAME POSITION [DATA] [OPTION]...\n"
    "\n"
    "Keeps DATA, or else the whole input, as the state of NAME up to the event at POSITION. It "
    "may\n"
    "have 4 MiB. If NAME has a snapshot as of a later event, that one stays.\n"
    "\n"
    "  --file FILE          Read this, and not standard input\n"
    "  --json               Print {\"position\":POSITION} when done\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog events save shop order:17 2 '{\"paid\":true}'\n",
    run_save};

const struct command events_load_command = {
    "events load", "Print the snapshot of an aggregate",
    "Usage: cutlog events load STORE NAME [OPTION]...\n"
    "\n"
    "Prints its bytes exactly. It fails if there is none.\n"
    "\n"
    "  --json               Print position, and data or data_base64\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog events load shop order:17 --json\n",
    run_load};
