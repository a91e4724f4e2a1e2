#include "machine.h"

#include <Zydis/Zydis.h>
#include <string.h>

static const ZydisRegister by_number[REGISTERS] = {
    ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
    ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
    ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
    ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15};

const char *tnr_register_name(int number)
{
    return ZydisRegisterGetString(by_number[number]);
}

static int number_of(ZydisRegister part)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    for (int number = 0; number < REGISTERS; number++)
        if (by_number[number] == whole)
            return number;
    return NO_REGISTER;
}

static uint32_t bit_of(ZydisRegister part)
{
    int number = number_of(part);
    return number == NO_REGISTER ? 0 : 1U << number;
}

static place place_of(const ZydisDecodedOperand *operand)
{
    size_t size = operand->size / 8U;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        number_of(operand->reg.value) != NO_REGISTER)
        return (place){IN_REGISTER, number_of(operand->reg.value), .size = size};
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return (place){NOWHERE, .number = NO_REGISTER};
    return (place){IN_MEMORY, number_of(operand->mem.base), operand->mem.disp.value, size,
                   operand->mem.index != ZYDIS_REGISTER_NONE};
}

static flow flow_of(const ZydisDecodedInstruction *code)
{
    switch (code->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return CALLS;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return JUMPS;
    case ZYDIS_CATEGORY_COND_BR:
        return BRANCHES;
    case ZYDIS_CATEGORY_RET:
        return RETURNS;
    default:
        return code->mnemonic == ZYDIS_MNEMONIC_UD2 || code->mnemonic == ZYDIS_MNEMONIC_HLT
                   ? STOPS
                   : GOES_ON;
    }
}

static void note_operand(const ZydisDecodedOperand *operand, instruction *decoded)
{
    bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        decoded->read |=
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? bit_of(operand->reg.value) : 0;
        decoded->written |= writes ? bit_of(operand->reg.value) : 0;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
        decoded->target = decoded->next + (uintptr_t)operand->imm.value.s;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        if (operand->mem.base == ZYDIS_REGISTER_RIP)
            decoded->data = decoded->next + (uintptr_t)operand->mem.disp.value;
        if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            decoded->read |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
        else if (!decoded->stores)
            decoded->accessed = place_of(operand);
        decoded->stores |= writes;
    }
}

static void note_stack_change(instruction *decoded, int64_t change)
{
    decoded->stack_change = change;
    decoded->read &= ~(1U << STACK_POINTER);
    decoded->written &= ~(1U << STACK_POINTER);
}

static void note_meaning(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands,
                         instruction *decoded)
{
    place first = place_of(&operands[0]);
    bool sets_stack = first.type == IN_REGISTER && first.number == STACK_POINTER;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && first.size == WORD) {
        decoded->from = place_of(&operands[1]);
        decoded->to = first;
    } else if (mnemonic == ZYDIS_MNEMONIC_PUSH && !sets_stack) {
        decoded->from = first;
        decoded->to = decoded->accessed = (place){IN_MEMORY, STACK_POINTER, -WORD, .size = WORD};
        note_stack_change(decoded, -WORD);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP && first.type == IN_REGISTER && !sets_stack) {
        decoded->from = (place){IN_MEMORY, STACK_POINTER, .size = WORD};
        decoded->to = first;
        note_stack_change(decoded, WORD);
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) && sets_stack &&
               operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        note_stack_change(decoded, mnemonic == ZYDIS_MNEMONIC_ADD ? operands[1].imm.value.s
                                                                  : -operands[1].imm.value.s);
    } else if (mnemonic == ZYDIS_MNEMONIC_XOR && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               decoded->read == decoded->written) {
        decoded->read = 0;
    }
}

bool tnr_decode(const image *file, uintptr_t address, instruction *decoded)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction code;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, (const void *)address,
                                             tnr_image_from(file, address).high - address, &code,
                                             operands)))
        return false;
    *decoded = (instruction){address + code.length, flow_of(&code),
                             .is_padding = code.mnemonic == ZYDIS_MNEMONIC_NOP ||
                                           code.mnemonic == ZYDIS_MNEMONIC_ENDBR64};
    if (decoded->is_padding)
        return true;
    size_t count = decoded->flow == GOES_ON ? code.operand_count : code.operand_count_visible;
    for (size_t i = 0; i < count; i++)
        note_operand(&operands[i], decoded);
    if (code.operand_count_visible)
        note_meaning(code.mnemonic, operands, decoded);
    return true;
}

/* `text` is just past a name's percent sign. */
static int parse_register(const char *text, const char *after)
{
    for (int number = 0; number < REGISTERS; number++) {
        size_t length = strlen(tnr_register_name(number));
        if (strncmp(text, tnr_register_name(number), length) == 0 &&
            strcmp(text + length, after) == 0)
            return number;
    }
    return NO_REGISTER;
}

place tnr_parse_place(const char *text)
{
    char *rest;
    place parsed = {IN_MEMORY, NO_REGISTER, strtol(text, &rest, 10), .size = WORD};
    if (text[0] == '%')
        parsed = (place){IN_REGISTER, parse_register(text + 1, ""), .size = WORD};
    else if (strncmp(rest, "(%", 2) == 0)
        parsed.number = parse_register(rest + 2, ")");
    if (parsed.number == NO_REGISTER)
        parsed.type = NOWHERE;
    return parsed;
}
