#pragma once

#define CPU_RED_ZONE 128
#define CPU_MAX_RESERVATION ((size_t)1 << 44)

static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}
