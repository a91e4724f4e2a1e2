/* The lowest free blocks are taken first, and resident ones before any that would fault. So the
 * nursery is the same memory each time, and the top of the heap drains. */
#include "heap/pool.h"

#include "platform/error.h"
#include "platform/memory.h"

enum {
    HINTED_ROWS = 16,
    RESERVE_SHARE = 32, /* of the limit */
    LEAST_RESERVE = 4,  /* blocks */
    READY_BLOCKS = 64,  /* at most, that are touched ahead */
    READY_SHARE = 32,
    LEAST_READY = 16,
    READY_STEP = 8,
    RELEASE_STEP = 32 /* blocks; the kernel holds up page faults meanwhile */
};

/* A bit for each block. */
typedef struct {
    uintptr_t *words;
    bool has_grown;            /* since the hints were made */
    size_t hints[HINTED_ROWS]; /* no row of i + 1 members starts below hints[i] */
} block_set;

static struct {
    block_set free;     /* below `used` */
    block_set resident; /* free, and holding memory with old contents */
    size_t used;        /* blocks from here up have never been taken */
    size_t taken, limit, resident_count, resident_goal;
    size_t resident_end;         /* none is resident from here up */
    _Atomic size_t wanted_ready; /* blocks, since the resident ones last ran low */
    const char *limit_name;
} pool;

static size_t set_size(void)
{
    return divide_up(tnr_space.capacity >> BLOCK_SHIFT, WORD_BITS) * WORD_SIZE;
}

static bool contains(const block_set *set, size_t block)
{
    return set->words[block / WORD_BITS] >> block % WORD_BITS & 1;
}

static void flip(block_set *set, size_t block)
{
    set->words[block / WORD_BITS] ^= (uintptr_t)1 << block % WORD_BITS;
}

/* The first block in [from, end) that is, or is not, in the set; or `end`. */
static size_t find(const block_set *set, bool member, size_t from, size_t end)
{
    for (; from < end; from = round_up(from + 1, WORD_BITS)) {
        uintptr_t bits = set->words[from / WORD_BITS];
        bits = (member ? bits : ~bits) >> from % WORD_BITS;
        if (bits)
            return min_size(end, from + lowest_bit(bits));
    }
    return end;
}

/* The first row of `count` members, or else the start of those that end the used blocks. */
static size_t find_row(block_set *set, size_t count)
{
    if (set->has_grown)
        *set = (block_set){.words = set->words};
    size_t *hint = &set->hints[min_size(count, HINTED_ROWS) - 1];
    for (size_t first = find(set, true, *hint, pool.used);;) {
        if (count <= HINTED_ROWS)
            *hint = first;
        size_t wanted = min_size(first + count, pool.used);
        size_t end = find(set, false, first, wanted);
        if (end == wanted)
            return first;
        first = find(set, true, end, pool.used);
    }
}

static size_t surplus(void)
{
    return excess(pool.resident_count, max_size(excess(pool.resident_goal, pool.taken),
                                                pool.resident_goal ? READY_BLOCKS : 0));
}

/* Takes the highest row of resident blocks, up to `most`, out of that set. Returns how many. */
static size_t withdraw_resident(size_t most, size_t *first)
{
    size_t end = pool.resident_end;
    while (!pool.resident.words[(end - 1) / WORD_BITS])
        end = (end - 1) / WORD_BITS * WORD_BITS;
    while (!contains(&pool.resident, end - 1))
        end--;
    for (*first = end; *first && contains(&pool.resident, *first - 1) && end - *first < most;)
        flip(&pool.resident, --*first);
    pool.resident_count -= end - *first;
    pool.resident_end = *first;
    return end - *first;
}

static void release_blocks(size_t first, size_t count)
{
    tnr_memory_release(block_start(first), count * BLOCK_SIZE);
    /* These hold only zeros, so pages that they share with other blocks are left. */
    tnr_memory_discard(tnr_space.marks + first * MARKS_PER_BLOCK, count * MARKS_PER_BLOCK);
    tnr_memory_discard(tnr_space.hashes + first * MARKS_PER_BLOCK,
                       count * MARKS_PER_BLOCK * sizeof(uint32_t));
}

static void release_in_exchange(size_t touched)
{
    for (size_t left = min_size(touched, surplus()), first = 0, count; left; left -= count) {
        count = withdraw_resident(left, &first);
        release_blocks(first, count);
    }
}

static void flip_row(block_set *set, size_t first, size_t count)
{
    for (size_t block = first; block < first + count; block++)
        flip(set, block);
}

bool tnr_pool_release_some(futex_lock *lock)
{
    size_t first = 0;
    take_lock(lock);
    size_t count = surplus() ? withdraw_resident(min_size(surplus(), RELEASE_STEP), &first) : 0;
    flip_row(&pool.free, first, count);
    drop_lock(lock);
    if (!count)
        return false;
    release_blocks(first, count);
    take_lock(lock);
    flip_row(&pool.free, first, count);
    pool.free.has_grown = true;
    drop_lock(lock);
    return true;
}

size_t tnr_pool_available(pool_access access)
{
    size_t kept_back =
        max_size(divide_up(pool.limit, 2 * (size_t)RESERVE_SHARE), LEAST_RESERVE / 2) *
        (WITH_RESERVE - access);
    return excess(pool.limit, pool.taken + kept_back);
}

size_t tnr_pool_take(size_t count, pool_access access, bool *zeroed)
{
    if (count > tnr_pool_available(access))
        return NO_BLOCK;
    size_t first = find_row(&pool.resident, count);
    if (first + count > pool.used)
        first = find_row(&pool.free, count);
    if (!tnr_space_extend((first + count) * BLOCK_SIZE))
        return NO_BLOCK;

    size_t were_resident = 0;
    for (size_t block = first; block < min_size(first + count, pool.used); block++) {
        flip(&pool.free, block);
        if (contains(&pool.resident, block)) {
            flip(&pool.resident, block);
            were_resident++;
        }
    }
    pool.used = max_size(pool.used, first + count);
    pool.taken += count;
    pool.resident_count -= were_resident;
    release_in_exchange(count - were_resident);
    /* The budget covers what is under the goal, and that will be taken before anything is freed. */
    size_t ahead =
        pool.taken > pool.resident_goal ? READY_BLOCKS / 2 : pool.resident_goal - pool.taken;
    size_t ready = min_size(READY_BLOCKS, LEAST_READY + pool.taken / READY_SHARE);
    if (count < LEAST_READY / 2 && pool.resident_count < ready / 2)
        pool.wanted_ready = excess(min_size(ready, ahead), pool.resident_count);
    *zeroed = !were_resident;
    return first;
}

void tnr_pool_add_resident(size_t first, size_t count)
{
    flip_row(&pool.free, first, count);
    flip_row(&pool.resident, first, count);
    pool.free.has_grown = pool.resident.has_grown = true;
    pool.resident_end = max_size(pool.resident_end, first + count);
    pool.resident_count += count;
}

void tnr_pool_give(size_t first, size_t count)
{
    tnr_pool_add_resident(first, count);
    pool.taken -= count;
    pool.wanted_ready = excess(pool.wanted_ready, count);
}

bool tnr_pool_runs_low(void)
{
    return pool.wanted_ready >= READY_STEP;
}

/* Takes the lowest row of free blocks that are not resident out of that set. Returns how many. */
static size_t withdraw_absent(size_t *first)
{
    size_t at = find_row(&pool.free, 1);
    while (at < pool.used && contains(&pool.resident, at))
        at = find(&pool.free, true, find(&pool.resident, false, at, pool.used), pool.used);
    *first = at;
    if (at == pool.used) {
        if (!tnr_space_extend((at + READY_STEP) * BLOCK_SIZE))
            return 0;
        pool.used += READY_STEP;
        return READY_STEP;
    }
    size_t end = min_size(at + READY_STEP, pool.used);
    end = find(&pool.resident, true, at, find(&pool.free, false, at, end));
    flip_row(&pool.free, at, end - at);
    return end - at;
}

size_t tnr_pool_lend_untouched(size_t *first)
{
    bool fits = pool.resident_count + READY_STEP <= tnr_pool_available(WITHOUT_RESERVE);
    size_t count = tnr_pool_runs_low() && fits ? withdraw_absent(first) : 0;
    pool.wanted_ready = count ? pool.wanted_ready - count : 0;
    return count;
}

size_t tnr_pool_taken(void)
{
    return pool.taken;
}

size_t tnr_pool_limit(void)
{
    return pool.limit;
}

const char *tnr_pool_limit_name(void)
{
    return pool.limit_name;
}

void tnr_pool_set_limit(size_t bytes, const char *name)
{
    pool.limit = min_size(bytes, tnr_space.capacity) >> BLOCK_SHIFT;
    pool.limit_name =
        bytes <= tnr_space.capacity ? name : "the address space (see ulimit -v and -d)";
}

size_t tnr_pool_resident(void)
{
    return pool.resident_count;
}

size_t tnr_pool_used(void)
{
    return pool.used;
}

void tnr_pool_set_goal(size_t blocks)
{
    pool.resident_goal = blocks;
}

bool tnr_pool_has_surplus(void)
{
    return surplus() != 0;
}

tnr_status tnr_pool_open(size_t limit, const char *name)
{
    pool.free.words = tnr_memory_map(2 * set_size());
    if (!pool.free.words)
        return tnr_fail(TNR_NO_MEMORY, "no memory for the table of free blocks");
    pool.resident.words = pool.free.words + set_size() / WORD_SIZE;
    tnr_pool_set_limit(limit, name);
    pool.resident_goal = pool.limit;
    return TNR_OK;
}

void tnr_pool_close(void)
{
    tnr_memory_unmap(pool.free.words, 2 * set_size());
    pool = (__typeof__(pool)){0};
}
