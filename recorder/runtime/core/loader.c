/* Reads what the dynamic loader has mapped of a library: its headers and its dynamic section. */
#include <link.h>
#include <linux/limits.h>
#include <sys/auxv.h>

#include "core.h"

/* Far more than linkers make. */
enum { MOST_SEGMENTS = 64, MOST_DYNAMIC_ENTRIES = 1024 };

static const Elf64_Phdr *program_headers;
static u64 program_header_count;
u64 vdso_start;

void find_program(void) {
    program_headers = (const Elf64_Phdr *)getauxval(AT_PHDR);
    program_header_count = getauxval(AT_PHNUM);
    vdso_start = getauxval(AT_SYSINFO_EHDR);
}

/* Gives how many there are. */
static u64 copy_headers(Elf64_Phdr *headers, u64 start) {
    Elf64_Ehdr elf;
    if (read_safely(&elf, start, sizeof elf) < sizeof elf || !after_prefix((const char *)elf.e_ident, ELFMAG))
        return 0;
    u64 count = elf.e_phnum < MOST_SEGMENTS ? elf.e_phnum : MOST_SEGMENTS, bytes = count * sizeof *headers;
    return read_safely(headers, start + elf.e_phoff, bytes) == bytes ? count : 0;
}

struct module_span measure_library(const struct link_map *map) {
    static Elf64_Phdr copies[MOST_SEGMENTS];
    const Elf64_Phdr *headers = map->l_prev ? copies : program_headers;
    u64 count = map->l_prev ? copy_headers(copies, map->l_addr) : program_header_count;
    struct module_span span = {.bias = map->l_addr};
    for (u64 i = 0; i < count; i++) {
        if (headers[i].p_type == PT_GNU_EH_FRAME) span.unwind_index = span.bias + headers[i].p_vaddr;
        if (headers[i].p_type != PT_LOAD) continue;
        if (!span.end) {
            span.start = span.bias + headers[i].p_vaddr;
            span.first_segment_end = span.start + headers[i].p_filesz;
        }
        span.end = span.bias + headers[i].p_vaddr + headers[i].p_memsz;
    }
    return span;
}

bool has_search_path(const struct link_map *map) {
    static Elf64_Dyn entries[32];
    for (u64 done = 0, count; done < MOST_DYNAMIC_ENTRIES; done += count) {
        count = read_safely(entries, (u64)(map->l_ld + done), sizeof entries) / sizeof *entries;
        if (!count) break;
        for (const Elf64_Dyn *entry = entries; entry < entries + count; entry++) {
            if (entry->d_tag == DT_NULL) return false;
            if (entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH ||
                (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODEFLIB))
                return true;
        }
    }
    return false;
}

const char *copy_name(const char *name) {
    static char copy[PATH_MAX];
    copy[read_safely(copy, (u64)name, sizeof copy - 1)] = '\0';
    return copy;
}

u64 dynamic_value(const struct link_map *map, i64 tag) {
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

void *dynamic_table(const struct link_map *map, i64 tag) {
    u64 address = dynamic_value(map, tag);
    /* The loader has added the bias, unless the section is read-only. */
    return (void *)(address && address < map->l_addr ? address + map->l_addr : address);
}
