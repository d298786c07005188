#include "symbols/disassembly.h"

#include "base/memory.h"

#ifdef HAVE_CAPSTONE
#include <capstone/capstone.h>
#endif
#ifdef HAVE_ZYDIS
#include <Zydis/Zydis.h>
#endif

struct code_bytes {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

static struct code_bytes find_code(const struct elf_file *file, uint64_t start, uint64_t end)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            start - header.sh_addr >= header.sh_size)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        uint64_t offset = start - header.sh_addr;
        if (data && data->d_buf && offset < data->d_size)
            return (struct code_bytes){
                (const uint8_t *)data->d_buf + offset,
                end - start < data->d_size - offset ? end - start : data->d_size - offset, start};
    }
    return (struct code_bytes){0};
}

static __attribute__((unused)) void add(struct disassembly *code, struct code_bytes *rest, size_t size,
                                        uint64_t target, char *text)
{
    size = size < rest->size ? size : rest->size;
    *APPEND(code->each, code->count) = (struct disassembled){rest->address, target, (unsigned)size, text};
    *rest = (struct code_bytes){rest->bytes + size, rest->size - size, rest->address + size};
}

/* capstone 4 lacks much of AVX-512, which the C library's string functions are made of. */
static bool add_with_zydis(struct disassembly *code, struct code_bytes rest)
{
#ifdef HAVE_ZYDIS
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
    while (rest.size > 0) {
        ZydisDecodedInstruction decoded;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, rest.bytes, rest.size, &decoded, operands))) {
            add(code, &rest, 1, 0, xstrdup("(bad)"));
            continue;
        }
        char text[256] = "";
        ZyanU64 target = 0;
        ZydisFormatterFormatInstruction(&formatter, &decoded, operands, decoded.operand_count_visible, text,
                                        sizeof text, rest.address, NULL);
        if (decoded.raw.imm[0].is_relative)
            ZydisCalcAbsoluteAddress(&decoded, &operands[0], rest.address, &target);
        add(code, &rest, decoded.length, target, xstrdup(text));
    }
    return true;
#else
    (void)code, (void)rest;
    return false;
#endif
}

#ifdef HAVE_CAPSTONE
static uint64_t target_of(csh decoder, const cs_insn *decoded, bool is_arm64)
{
    const cs_arm64 *arm = &decoded->detail->arm64;
    const cs_x86 *x86 = &decoded->detail->x86;
    if (!cs_insn_group(decoder, decoded, CS_GRP_BRANCH_RELATIVE))
        return 0;
    if (is_arm64)
        return arm->op_count ? (uint64_t)arm->operands[arm->op_count - 1].imm : 0;
    return (uint64_t)x86->operands[0].imm;
}
#endif

static bool add_with_capstone(struct disassembly *code, struct code_bytes rest, bool is_arm64)
{
#ifdef HAVE_CAPSTONE
    csh decoder;
    if (cs_open(is_arm64 ? CS_ARCH_ARM64 : CS_ARCH_X86, is_arm64 ? CS_MODE_ARM : CS_MODE_64, &decoder) !=
        CS_ERR_OK)
        return false;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded = cs_malloc(decoder);
    while (rest.size > 0) {
        struct code_bytes after = rest;
        if (cs_disasm_iter(decoder, &after.bytes, &after.size, &after.address, decoded))
            add(code, &rest, decoded->size, target_of(decoder, decoded, is_arm64),
                xasprintf("%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str));
        else /* where the next one begins is known only on arm64 */
            add(code, &rest, is_arm64 ? 4 : rest.size, 0, xstrdup("(unknown to this version of capstone)"));
    }
    cs_free(decoded, 1);
    cs_close(&decoder);
    return true;
#else
    (void)code, (void)rest, (void)is_arm64;
    return false;
#endif
}

bool disassembly_add(struct disassembly *code, const struct elf_file *file, uint64_t start, uint64_t end)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(file->elf, &header) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return fail("instructions can be shown only for x86-64 and arm64; leave out --asm");
    bool is_arm64 = header.e_machine == EM_AARCH64;
    struct code_bytes bytes = find_code(file, start, end);
    return (!is_arm64 && add_with_zydis(code, bytes)) || add_with_capstone(code, bytes, is_arm64) ||
           fail("this pmcb was built without a disassembler; install libcapstone-dev, and build it again");
}

void disassembly_free(struct disassembly *code)
{
    for (size_t i = 0; i < code->count; i++)
        free(code->each[i].text);
    free(code->each);
}
