/* `cutlog events read`. */
#include <inttypes.h>

#include "cli/event_json.h"
#include "cli/listing.h"

struct request {
    struct client_flags flags;
    cutlog_event_read read;
    uint64_t limit;
    const char *query;
    VECTOR(const char *) types;
    struct tag_list tags;
    cutlog_item item; /* Of those types and tags. */
    struct parsed_json parsed;
    byte_vector line;
};

static void settle_query(struct request *request)
{
    cutlog_event_read *read = &request->read;
    bool has_item = request->types.count + request->tags.count > 0;
    if (has_item + (request->query != NULL) + (read->stream != NULL) > 1)
        usage_error("give only one of --query, --stream, and --type with --tag");
    request->item = (cutlog_item){request->types.items, request->types.count, request->tags.tags,
                                  request->tags.count};
    read->query = (cutlog_event_query){&request->item, has_item};
    struct error error;
    if (request->query && !query_from_text(&request->parsed, request->query, &read->query, &error))
        usage_error("--query: %s", error.message);
}

static void parse_request(struct request *request, int argc, char **argv)
{
    static const struct option options[] = {{"query", required_argument, NULL, 'q'},
                                            {"type", required_argument, NULL, 'T'},
                                            {"tag", required_argument, NULL, 't'},
                                            {"stream", required_argument, NULL, 's'},
                                            {"from", required_argument, NULL, 'f'},
                                            {"limit", required_argument, NULL, 'l'},
                                            {"backwards", no_argument, NULL, 'b'},
                                            {"follow", no_argument, NULL, 'F'},
                                            CLIENT_OPTIONS,
                                            {0}};
    cutlog_event_read *read = &request->read;
    for (int option; (option = next_option(argc, argv, options, &request->flags)) != -1;) {
        if (option == 'q')
            request->query = sole_option("query", request->query);
        else if (option == 'T')
            vector_push(&request->types, optarg);
        else if (option == 't')
            tag_option(&request->tags);
        else if (option == 's')
            read->stream = sole_option("stream", read->stream);
        else if (option == 'f')
            read->from = number_option("from", 1, INT64_MAX);
        else if (option == 'l')
            request->limit = read->limit = number_option("limit", 0, INT64_MAX);
        read->backwards |= option == 'b';
        read->follow |= option == 'F';
    }
    read->store = required_operand(argc, argv, "the store's name");
    expect_no_more_operands(argc, argv);
    if (read->backwards && read->follow)
        usage_error("--backwards cannot go with --follow");
    settle_query(request);
}

static void print_event(struct request *request, const cutlog_event *event)
{
    if (request->flags.json) {
        request->line.count = 0;
        put_event_json(&request->line, event);
        fwrite_unlocked(request->line.items, 1, request->line.count, stdout);
    } else {
        printf("%" PRIu64 "\t%s\t", event->number, event->type);
        for (size_t i = 0; i < event->tag_count; i++)
            printf("%s%s", i > 0 ? "," : "", printable(event->tags[i]).text);
        putchar_unlocked('\t');
        if (event->size > 0)
            fwrite_unlocked(event->data, 1, event->size, stdout);
    }
    putchar_unlocked('\n');
}

/* Ends early if nothing more can be printed. */
static cutlog_status next_event(cutlog_events *events, cutlog_event *event)
{
    cutlog_status status = cutlog_next_event(events, event, 0);
    while (status == CUTLOG_TIMEOUT)
        status = flush_output() && output_is_open()
                     ? cutlog_next_event(events, event, CHECK_OUTPUT_MS)
                     : CUTLOG_END;
    return status;
}

static int print_events(cutlog *log, struct request *request)
{
    static char buffer[256 * KIB];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    cutlog_events *events;
    cutlog_status status = cutlog_read_events(log, &request->read, &events);
    for (uint64_t printed = 0;
         status == CUTLOG_OK && printed < request->limit && !ferror_unlocked(stdout); printed++) {
        cutlog_event event;
        if ((status = next_event(events, &event)) == CUTLOG_OK)
            print_event(request, &event);
    }
    int result = finish_output(status == CUTLOG_END ? EXIT_DONE : exit_status_of(status));
    cutlog_close_events(events);
    return result;
}

static int run(int argc, char **argv)
{
    static struct request request = {.limit = UINT64_MAX};
    parse_request(&request, argc, argv);
    cutlog *log = open_client(&request.flags);
    int status = log ? print_events(log, &request) : EXIT_FAILED;
    cutlog_close(log);
    parsed_json_free(&request.parsed);
    vector_free(&request.types);
    vector_free(&request.line);
    return status;
}

const struct command events_read_command = {
    "events read", "Print a store's events, or those that match",
    "Usage: cutlog events read STORE [OPTION]...\n"
    "\n"
    "Reads up to the head as it was at the start. Each line has an event's position in the store,\n"
    "its type, its tags and its data, with tabs between.\n"
    "\n"
    "  --query QUERY        Those that match any item of "
    "{\"items\":[{\"types\":[..],\"tags\":[..]}]}\n"
    "  --type TYPE          Or those of this type; if given again, of any of them\n"
    "  --tag TAG            And with this tag; if given again, with all of them\n"
    "  --stream TAG         Or those with this tag, each with its version. --from is then a "
    "version\n"
    "  --from POSITION      Start here (default: the first or, backwards, the last)\n"
    "  --limit N            Stop after N events\n"
    "  --backwards          Newest first\n"
    "  --follow             Keep waiting for new events, through any outage\n"
    "  --json               Print position, log_position, version (of a stream), type, tags, and\n"
    "                       data or data_base64\n" CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog events read shop --type Placed --type Paid --tag order:17\n"
    "  cutlog events read shop --stream order:17 --backwards --limit 1 --json\n"
    "  cutlog events read shop --from 1000 --follow\n",
    run};
