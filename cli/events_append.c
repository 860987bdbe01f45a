/* `cutlog events append`. */
#include "cli/command.h"
#include "cli/event_json.h"
#include "cli/input.h"
#include "cli/units.h"

/* JSON may spend six bytes on one of data. */
#define LINES_BYTES_MAX (8 * APPEND_BYTES_MAX)

struct request {
    struct client_flags flags;
    cutlog_event_append append;
    const char *type, *data, *path;
    struct tag_list tags;
    const char *fail_if;
    bool has_after;
    cutlog_condition condition;
    VECTOR(cutlog_expectation) expectations;
    struct parsed_json parsed;
    byte_vector input;
};

/* Cuts NAME=NUMBER at its last "=", as a name may have others. With `first`, it may be a range. */
static const char *pair_option(const char *name, const char *form, uint64_t *first,
                               uint64_t *number)
{
    char *equals = strrchr(optarg, '=');
    if (!equals || equals == optarg ||
        !(parse_number(equals + 1, number) || (first && parse_range(equals + 1, first, number))) ||
        *number > INT64_MAX)
        usage_error("--%s takes %s, not \"%s\"", name, form, optarg);
    *equals = '\0';
    return optarg;
}

static void take_option(struct request *request, int option)
{
    cutlog_event_append *append = &request->append;
    if (option == 'T') {
        request->type = sole_option("type", request->type);
    } else if (option == 't') {
        tag_option(&request->tags);
    } else if (option == 'f') {
        request->path = sole_option("file", request->path);
    } else if (option == 'q') {
        request->fail_if = sole_option("fail-if", request->fail_if);
    } else if (option == 'a') {
        request->condition.after = number_option("after", 0, INT64_MAX);
        request->has_after = true;
    } else if (option == 'e') {
        cutlog_expectation expectation;
        expectation.stream = pair_option("expect", "STREAM=VERSION", NULL, &expectation.version);
        vector_push(&request->expectations, expectation);
    } else if (option == 'k') {
        append->idempotency_key = sole_option("key", append->idempotency_key);
    } else {
        sole_option("upstream", append->upstream);
        append->upstream = pair_option("upstream", "NAME=POSITION or NAME=FIRST-LAST",
                                       &append->upstream_first, &append->upstream_position);
    }
}

static void parse_request(struct request *request, int argc, char **argv)
{
    static const struct option options[] = {{"type", required_argument, NULL, 'T'},
                                            {"tag", required_argument, NULL, 't'},
                                            {"file", required_argument, NULL, 'f'},
                                            {"fail-if", required_argument, NULL, 'q'},
                                            {"after", required_argument, NULL, 'a'},
                                            {"expect", required_argument, NULL, 'e'},
                                            {"key", required_argument, NULL, 'k'},
                                            {"upstream", required_argument, NULL, 'u'},
                                            CLIENT_OPTIONS,
                                            {0}};
    for (int option; (option = next_option(argc, argv, options, &request->flags)) != -1;)
        take_option(request, option);
    request->append.store = required_operand(argc, argv, "the store's name");
    request->data = next_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    if (!request->type && (request->data || request->tags.count > 0))
        usage_error("one event needs --type. JSON lines come from --file or standard input, and "
                    "have their own tags");
    if (request->data && request->path)
        usage_error("give the data or --file, not both");
    if (request->has_after && !request->fail_if)
        usage_error("--after needs --fail-if. The query {} matches every event");
    struct error error;
    if (request->fail_if &&
        !query_from_text(&request->parsed, request->fail_if, &request->condition.query, &error))
        usage_error("--fail-if: %s", error.message);
    request->append.condition = request->fail_if ? &request->condition : NULL;
    request->append.expectations = request->expectations.items;
    request->append.expectation_count = request->expectations.count;
}

static bool take_one_event(struct request *request)
{
    byte_vector *data = &request->input;
    if (!take_input(request->data, request->path, "an event", RECORD_BYTES_MAX, data))
        return false;
    vector_push(&request->parsed.events, (cutlog_event){request->type, data->items, data->count,
                                                        request->tags.tags, request->tags.count});
    return true;
}

static bool take_lines(struct request *request)
{
    byte_vector *text = &request->input;
    struct error error;
    return take_input(NULL, request->path, "the input", LINES_BYTES_MAX, text) &&
           (events_from_lines(&request->parsed, (const char *)text->items, text->count, &error) ||
            refuse("%s", error.message));
}

static int send_append(cutlog *log, struct request *request)
{
    if (!(request->type ? take_one_event : take_lines)(request))
        return EXIT_FAILED;
    request->append.events = request->parsed.events.items;
    request->append.count = request->parsed.events.count;
    uint64_t head;
    int status = exit_status_of(cutlog_append_events(log, &request->append, &head));
    if (status == EXIT_DONE && request->flags.json)
        print_json(json_pack("{sI}", "position", (json_int_t)head));
    return status;
}

static int run(int argc, char **argv)
{
    static struct request request;
    parse_request(&request, argc, argv);
    cutlog *log = open_client(&request.flags);
    int status = log ? send_append(log, &request) : EXIT_FAILED;
    cutlog_close(log);
    parsed_json_free(&request.parsed);
    vector_free(&request.expectations);
    vector_free(&request.input);
    return finish_output(status);
}

const struct command events_append_command = {
    "events append", "Append events to a store, if conditions hold",
    "Usage: cutlog events append STORE --type TYPE [--tag TAG]... [DATA] [OPTION]...\n"
    "       cutlog events append STORE [OPTION]... < EVENTS\n"
    "\n"
    "With --type, appends one event, whose data is DATA or else the whole input. Without it, each\n"
    "line of the input is a JSON object with type, tags, and data (a string) or data_base64, as\n"
    "`cutlog events read --json` prints them. All are stored or none. The exit status is 3 if a\n"
    "condition does not hold.\n"
    "\n"
    "  --type TYPE          The event's type\n"
    "  --tag TAG            Label the event; up to 32 times\n"
    "  --file FILE          Read this, and not standard input\n"
    "  --fail-if QUERY      Refuse if an event matches "
    "{\"items\":[{\"types\":[..],\"tags\":[..]}]}\n"
    "  --after POSITION     Count only events after this one for --fail-if\n"
    "  --expect STREAM=N    Refuse unless exactly N events have the tag STREAM; may be repeated\n"
    "  --key KEY            A repeat with this key gets the first answer, and stores nothing\n"
    "  --upstream NAME=N    Record how far a projection has read, and refuse unless N is beyond\n"
    "                       what was recorded. The input may then be empty. For a batch, give\n"
    "                       NAME=FIRST-N, and it refuses unless FIRST is beyond that\n"
    "  --json               Print {\"position\":N}, the last event's number in the "
    "store\n" CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog events append shop --type Placed --tag order:17 --expect order:17=0 '{\"teas\":2}'\n"
    "  cutlog events append shop --type Paid --tag order:17 7.00 \\\n"
    "      --fail-if '{\"items\":[{\"tags\":[\"order:17\"]}]}' --after 1\n"
    "  cutlog events read shop --json | cutlog events append copy\n",
    run};
