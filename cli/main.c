#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"

static const struct command *const commands[] = {
    &dev_command,    &init_command,         &serve_command,
    &append_command, &read_command,         &trim_command,
    &status_command, &bench_append_command, NULL,
};

static void print_help(FILE *out)
{
    fputs("cutlog: a durable, totally ordered, sharded log.\n\n"
          "Usage: cutlog COMMAND [OPTION]...\n\nCommands:\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    fputs(
        "\nExamples:\n"
        "  cutlog dev &\n"
        "  echo hello | cutlog append greetings\n"
        "  cutlog read greetings\n\n"
        "`cutlog COMMAND --help` has the options. Exit status: 0 done, 1 failed, 2 wrong usage.\n",
        out);
}

/* How many of the words name this command: none, one, or two as in "bench append". */
static int words_matched(const struct command *command, int argc, char **argv)
{
    size_t first = strcspn(command->name, " ");
    if (strlen(argv[0]) != first || strncmp(argv[0], command->name, first) != 0)
        return 0;
    if (!command->name[first])
        return 1;
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return 1;
    return argc > 1 && strcmp(argv[1], command->name + first + 1) == 0 ? 2 : 0;
}

/* The client options may come before the command. Returns where that is. */
static int find_command(int argc, char **argv)
{
    int at = 1;
    while (at < argc && strncmp(argv[at], "--", 2) == 0)
        at += strcmp(argv[at], "--url") == 0 || strcmp(argv[at], "--timeout") == 0 ? 2 : 1;
    return at;
}

/* With one of them closed, the first file opened would get its number, and its output. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            (void)open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("cutlog " CUTLOG_VERSION);
        return finish_output(EXIT_DONE);
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2) {
        memmove(argv + 1, argv + 2, (size_t)(argc - 2) * sizeof *argv);
        argv[argc - 1] = "--help";
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return finish_output(EXIT_DONE);
    }

    int at = find_command(argc, argv);
    if (at >= argc)
        usage_error("expected a command, not \"%s\"", argv[1]);
    for (size_t i = 0; commands[i]; i++) {
        int words = words_matched(commands[i], argc - at, argv + at);
        if (words == 0)
            continue;
        memmove(argv + words, argv, (size_t)at * sizeof *argv);
        current_command = commands[i];
        return current_command->run(argc - words, argv + words);
    }
    if (strcmp(argv[at], "bench") == 0)
        usage_error("name the benchmark: cutlog bench append");
    usage_error("unknown command \"%s\"", argv[at]);
}
