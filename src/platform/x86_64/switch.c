/* Changing stacks. A stack that is left holds what the ABI has a callee keep. */
#include "platform/cpu.h"
#include "platform/sanitizer.h"

typedef struct {
    cpu_float_state float_state;
    uintptr_t r15, r14, r13, r12, rbx, rbp;
    void (*resume)(void);
} left_frame;

void tnr_cpu_begin(void);

/* Loading the floating-point modes is slow, and they are mostly the same. An x87 flag that the new
 * modes unmask would trap. */
__asm__(".macro resume_stack\n"
        "    mov (%rsp), %eax\n"
        "    movzwl 4(%rsp), %ecx\n"
        "    mov %rsi, %rsp\n"
        "    cmp (%rsp), %eax\n"
        "    je 1f\n"
        "    ldmxcsr (%rsp)\n"
        "1:  cmp 4(%rsp), %cx\n"
        "    je 2f\n"
        "    fnclex\n"
        "    fldcw 4(%rsp)\n"
        "2:  add $8, %rsp\n"
        "    .cfi_adjust_cfa_offset -8\n"
        ".irp saved, r15, r14, r13, r12, rbx, rbp\n"
        "    pop %\\saved\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    .cfi_restore %\\saved\n"
        ".endr\n"
        "    mov %rdx, %rax\n"
        ".endm\n"

        ".macro push_float_state\n"
        "    push $0\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    stmxcsr (%rsp)\n"
        "    fnstcw 4(%rsp)\n"
        ".endm\n"

        ".pushsection .text\n"
        ".p2align 4\n"
        ".globl tnr_cpu_switch\n"
        ".hidden tnr_cpu_switch\n"
        ".type tnr_cpu_switch, @function\n"
        "tnr_cpu_switch:\n"
        ".cfi_startproc\n"
        ".irp saved, rbp, rbx, r12, r13, r14, r15\n"
        "    push %\\saved\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .cfi_rel_offset %\\saved, 0\n"
        ".endr\n"
        "    push_float_state\n"
        "    mov %rsp, (%rdi)\n"
        "    resume_stack\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size tnr_cpu_switch, . - tnr_cpu_switch\n"

        /* It ends with a jump, which leaves the processor's stack of returns as it found it. So a
         * fiber that joins a new one has its own returns predicted. */
        ".globl tnr_cpu_begin\n"
        ".hidden tnr_cpu_begin\n"
        ".type tnr_cpu_begin, @function\n"
        ".cfi_startproc\n"
        ".cfi_undefined %rip\n"
        "    nop\n" /* an unwinder looks up the byte before a return address */
        "tnr_cpu_begin:\n"
        "    mov %r12, %rdi\n"
        "    mov %rax, %rsi\n"
        "    call *%rbx\n"
        "    mov %rax, %rsi\n"
        "    .cfi_def_cfa_offset 56\n"
        "    push_float_state\n"
        "    resume_stack\n"
        "    pop %rcx\n"
        "    jmp *%rcx\n"
        ".cfi_endproc\n"
        ".size tnr_cpu_begin, . - tnr_cpu_begin\n"
        ".popsection\n");

UNSANITIZED char *tnr_cpu_prepare(char *top, stack_function *function, void *argument)
{
    left_frame *frame = (left_frame *)((uintptr_t)top & -(uintptr_t)16) - 1;
    *frame = (left_frame){.float_state = cpu_get_float_state(),
                          .r12 = (uintptr_t)argument,
                          .rbx = (uintptr_t)function,
                          .resume = tnr_cpu_begin};
    return (char *)frame;
}

UNSANITIZED void tnr_frame_of_switch(cpu_frame *frame, char *left_at)
{
    left_frame *left = (left_frame *)left_at;
    *frame = (cpu_frame){(uintptr_t)left->resume, (char *)(left + 1),
                         .registers = {[3] = &left->rbx,
                                       [6] = &left->rbp,
                                       [12] = &left->r12,
                                       &left->r13,
                                       &left->r14,
                                       &left->r15}};
}
