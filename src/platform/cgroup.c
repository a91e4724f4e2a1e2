#include "platform/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "platform/machine.h"

typedef uint64_t limit_reader(const char *group, bool unified);

static uint64_t read_setting(const char *group, const char *name, size_t column)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", group, name);
    return length < PATH_MAX ? tnr_read_number(path, column) : UINT64_MAX;
}

static uint64_t memory_limit(const char *group, bool unified)
{
    return read_setting(group, unified ? "memory.max" : "memory.limit_in_bytes", 0);
}

static uint64_t processor_limit(const char *group, bool unified)
{
    uint64_t quota = read_setting(group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period = read_setting(group, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    return quota == UINT64_MAX || !period ? UINT64_MAX : (quota - 1) / period + 1;
}

/* Inside a container the group's own folder may not be visible, and the root is that group. */
static uint64_t lowest_on_path(const char *root, const char *group, bool unified,
                               limit_reader *read)
{
    char folder[PATH_MAX];
    uint64_t lowest = UINT64_MAX;
    if (snprintf(folder, sizeof folder, "%s%s", root, group) >= PATH_MAX)
        return lowest;
    char *own = folder + strlen(root);
    for (char *cut = strchr(own, '\0'); cut; cut = strrchr(own, '/')) {
        *cut = '\0';
        uint64_t limit = read(folder, unified);
        lowest = limit < lowest ? limit : lowest;
    }
    return lowest;
}

static bool lists(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static uint64_t lowest_limit(const char *membership, const char *mount, const char *controller,
                             limit_reader *read)
{
    FILE *file = fopen(membership, "re");
    uint64_t lowest = UINT64_MAX;
    char line[PATH_MAX], folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s", mount, controller);
    /* A line is "number:controllers:group". Version 2 has no controllers there. */
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool unified = group && !*controllers;
        uint64_t limit = unified || (group && lists(controllers, controller))
                             ? lowest_on_path(unified ? mount : folder, group, unified, read)
                             : UINT64_MAX;
        lowest = limit < lowest ? limit : lowest;
    }
    if (file)
        fclose(file);
    return lowest;
}

uint64_t tnr_cgroup_memory_limit(const char *membership, const char *mount)
{
    return lowest_limit(membership, mount, "memory", memory_limit);
}

uint64_t tnr_cgroup_processor_limit(const char *membership, const char *mount)
{
    return lowest_limit(membership, mount, "cpu", processor_limit);
}
