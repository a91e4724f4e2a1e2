#include "platform/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t read_limit(const char *folder, const char *group, const char *name)
{
    char path[PATH_MAX], text[32], *end = text;
    int length = snprintf(path, sizeof path, "%s%s/%s", folder, group, name);
    FILE *file = length < PATH_MAX ? fopen(path, "re") : NULL;
    if (!file)
        return UINT64_MAX;
    uint64_t limit = fgets(text, sizeof text, file) ? strtoull(text, &end, 10) : 0;
    fclose(file);
    return end == text ? UINT64_MAX : limit; /* "max" */
}

/* Inside a container the group's own folder may not be visible, and the root is that group. */
static uint64_t lowest_limit(const char *folder, char *group, const char *name)
{
    uint64_t lowest = UINT64_MAX;
    for (char *cut = strchr(group, '\0'); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        uint64_t limit = read_limit(folder, group, name);
        lowest = limit < lowest ? limit : lowest;
    }
    return lowest;
}

uint64_t tnr_cgroup_memory_limit(const char *membership, const char *mount)
{
    FILE *file = fopen(membership, "re");
    uint64_t lowest = UINT64_MAX;
    char line[PATH_MAX], folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/memory", mount);
    /* A line is "number:controllers:group". Version 2 has no controllers there. */
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        uint64_t limit = UINT64_MAX;
        if (controllers && strncmp(controllers, "::", 2) == 0)
            limit = lowest_limit(mount, controllers + 2, "memory.max");
        else if (controllers && strncmp(controllers, ":memory:", 8) == 0)
            limit = lowest_limit(folder, controllers + 8, "memory.limit_in_bytes");
        lowest = limit < lowest ? limit : lowest;
    }
    if (file)
        fclose(file);
    return lowest;
}
