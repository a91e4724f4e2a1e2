#include <boost/fiber/all.hpp>
#include <boost/version.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "jobs.h"

namespace
{

using boost::fibers::channel_op_status;
using boost::fibers::fiber;

long workers;

/* Boost's pooled stacks are its fastest, but are for one thread only. */
template <typename Function> fiber start(Function function)
{
    static boost::fibers::pooled_fixedsize_stack pool;
    return workers == 1 ? fiber(std::allocator_arg, pool, function) : fiber(function);
}

template <typename Function> void run_crowd(long count, Function function)
{
    std::vector<fiber> fibers;
    fibers.reserve(static_cast<size_t>(count));
    for (long i = 0; i < count; i++)
        fibers.push_back(start(function));
    for (fiber &each : fibers)
        each.join();
}

long spawn()
{
    for (long i = 0; i < OPERATIONS; i++)
        start([] {}).join();
    return OPERATIONS;
}

long spawn_batches()
{
    for (long i = 0; i < OPERATIONS / BATCH; i++)
        run_crowd(BATCH, [] {});
    return OPERATIONS;
}

long yield_among(long count)
{
    run_crowd(count, [count] {
        for (long i = 0; i < 4L * OPERATIONS / count; i++)
            boost::this_fiber::yield();
    });
    return 4L * OPERATIONS;
}

long round_trip()
{
    /* The smallest buffered channel holds one value, and is faster than the unbuffered. */
    boost::fibers::buffered_channel<long> there(2), back(2);
    fiber partner = start([&] {
        for (long value : there)
            back.push(value);
    });
    for (long i = 0; i < OPERATIONS; i++) {
        there.push(i);
        back.value_pop();
    }
    there.close();
    partner.join();
    return OPERATIONS;
}

long buffered()
{
    boost::fibers::buffered_channel<long> channel(BUFFER);
    fiber producer = start([&] {
        for (long i = 0; i < OPERATIONS; i++)
            channel.push(i);
        channel.close();
    });
    for (long value = 0; channel.pop(value) == channel_op_status::success;)
        continue;
    producer.join();
    return OPERATIONS;
}

void share_work()
{
    boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(
        static_cast<uint32_t>(workers));
}

} // namespace

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): ending the program is right
{
    const std::map<std::string, long (*)()> jobs = {
        {"spawn", spawn},
        {"spawn-1000", spawn_batches},
        {"yield", [] { return yield_among(2 * workers); }},
        {"yield-1000", [] { return yield_among(BATCH); }},
        {"round-trip", round_trip},
        {"buffered", buffered}};
    if (argc != 3 || !jobs.count(argv[1])) {
        fprintf(stderr, "usage: %s JOB WORKERS\n", argv[0]);
        return 2;
    }
    workers = strtol(argv[2], nullptr, 10);
    for (long i = 1; i < workers; i++) {
        std::thread([] {
            share_work();
            boost::this_fiber::sleep_for(std::chrono::hours(1));
        }).detach();
    }
    if (workers > 1)
        share_work();
    auto begun = std::chrono::steady_clock::now();
    long operations = jobs.at(argv[1])();
    std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - begun;
    printf("ns %.3f\nversion %s\n", taken.count() / static_cast<double>(operations),
           BOOST_LIB_VERSION);
    fflush(stdout);
    _Exit(0);
}
