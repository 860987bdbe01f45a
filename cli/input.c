#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/command.h"

#define READ_BYTES (256 * KIB)

static bool read_all(int input, const char *what, size_t limit, byte_vector *data)
{
    while (data->count <= limit) {
        vector_reserve(data, READ_BYTES);
        ssize_t size = read(input, data->items + data->count, READ_BYTES);
        if (size <= 0)
            return size == 0 || refuse("cannot read the input: %s", strerror(errno));
        data->count += (size_t)size;
    }
    return refuse("%s is over the limit of %zu MiB (%zu bytes)", what, limit / MIB, limit);
}

bool take_input(const char *argument, const char *path, const char *what, size_t limit,
                byte_vector *data)
{
    if (argument) {
        append_bytes(data, argument, strlen(argument));
        return true;
    }
    if (!path || strcmp(path, "-") == 0)
        return read_all(STDIN_FILENO, what, limit, data);
    int input = open(path, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return refuse("cannot open %s: %s", path, strerror(errno));
    bool ok = read_all(input, what, limit, data);
    close(input);
    return ok;
}
