/* Reads from a module's `.eh_frame` how to step from a frame to its caller's.
 *
 * libgcc's unwinder takes locks, allocates and keeps no rule. Only three values matter here: where
 * the frame ends, and where the return address and the frame pointer are saved. The format is in
 * the Linux Standard Base ("Exception Frames") and in DWARF 5, section 6.4. */
#include "unwind.h"

#if defined(__x86_64__)
enum { FP_COLUMN = 6, SP_COLUMN = 7, PROBE_COLUMN = 11 };
#else
enum { FP_COLUMN = 29, SP_COLUMN = 31, PROBE_COLUMN = 64 /* none */ };
#endif

enum {
    /* Version 1, then the encodings that every linker gives the index's pointer, count and table. */
    INDEX_HEADER = 0x3b031b01,
    OP_DEREF = 0x06,
    OP_FROM_FP = 0x70 + FP_COLUMN,
    OP_FROM_SP = 0x70 + SP_COLUMN,
    MOST_REMEMBERED_ROWS = 4,
};

typedef const u8 *cursor;

/* What the functions of one object file have in common. */
struct common {
    u64 code_unit, return_column;
    i64 data_unit;
    u8 pointer_encoding;
    bool has_augmentation, is_signal_frame;
    cursor program, end;
};

/* In bytes. `kind` is RULE_UNKNOWN where the frame's end is given in some other way. */
struct row {
    enum rule_kind kind;
    bool is_root;
    i64 end, return_address, fp;
};

static u64 fixed(cursor *at, int bytes) {
    u64 value = 0;
    for (int i = 0; i < bytes; i++) value |= (u64)*(*at)++ << 8 * i;
    return value;
}

static u64 unsigned_leb(cursor *at) {
    u64 value = 0;
    for (int shift = 0;; shift += 7) {
        value |= (u64)(**at & 0x7f) << (shift & 63);
        if (!(*(*at)++ & 0x80)) return value;
    }
}

static i64 signed_leb(cursor *at) {
    cursor start = *at;
    u64 value = unsigned_leb(at), bits = 7 * (*at - start);
    return bits < 64 && (*at)[-1] & 0x40 ? value | ~0ull << bits : value;
}

/* Without the base that the encoding may add. */
static u64 pointer(cursor *at, u8 encoding) {
    int size = encoding & 7;
    return size == 1 ? unsigned_leb(at) : fixed(at, size == 2 ? 2 : size == 3 ? 4 : 8);
}

static void skip_block(cursor *at) {
    u64 bytes = unsigned_leb(at);
    *at += bytes;
}

static struct common read_common(cursor at) {
    struct common common = {.end = at + 4};
    common.end += fixed(&at, 4);
    const char *letter = (const char *)at + 5;
    at = (cursor)letter + text_length(letter) + 1;
    common.code_unit = unsigned_leb(&at);
    common.data_unit = signed_leb(&at);
    common.return_column = unsigned_leb(&at);
    common.program = at;
    common.has_augmentation = *letter == 'z';
    if (!common.has_augmentation) return common;
    skip_block(&common.program);
    for (unsigned_leb(&at); *letter; letter++) {
        if (*letter == 'S') common.is_signal_frame = true;
        if (*letter == 'R') common.pointer_encoding = *at;
        if (*letter == 'R' || *letter == 'L' || *letter == 'P') at++;
        if (*letter == 'P') pointer(&at, at[-1]);
    }
    return common;
}

static void save(struct row *row, const struct common *common, u64 column, i64 units) {
    if (column == FP_COLUMN) row->fp = units * common->data_unit;
    if (column == common->return_column) row->return_address = units * common->data_unit;
}

static enum rule_kind based_on(u64 column) {
    if (column == PROBE_COLUMN) return RULE_FROM_PROBE_END;
    return column == SP_COLUMN ? RULE_FROM_SP : column == FP_COLUMN ? RULE_FROM_FP : RULE_UNKNOWN;
}

/* gcc writes `*(fp + n)` for a function that aligns its stack. For the linkage table, linkers write
 * `sp + n` and then a term that is 0 except on the way to lazy binding. */
static void read_end_expression(struct row *row, cursor at) {
    unsigned_leb(&at);
    row->kind = RULE_UNKNOWN;
    u8 base = *at++;
    if (base != OP_FROM_FP && base != OP_FROM_SP) return;
    row->end = signed_leb(&at);
    if (base == OP_FROM_FP && *at == OP_DEREF) row->kind = RULE_REALIGNED;
    if (base == OP_FROM_SP && *at != OP_DEREF) row->kind = RULE_FROM_SP;
}

/* Gives the row that holds `offset` bytes into a function. */
static struct row run(const struct common *common, struct row row, cursor at, cursor end,
                      u64 offset) {
    struct row first = row, remembered[MOST_REMEMBERED_ROWS];
    for (u64 reached = 0, depth = 0; at < end && reached * common->code_unit <= offset;) {
        u8 operation = *at++;
        u64 column = operation & 0x3f;
        switch (operation & 0xc0 ? operation & 0xc0 : operation) {
        case 0x00: /* nop */
        case 0x2d: /* AARCH64_negate_ra_state */ break;
        case 0x40: /* advance_loc */ reached += column; break;
        case 0x02 ... 0x04: /* advance_loc1, 2, 4 */ reached += fixed(&at, 1 << (operation - 2)); break;
        case 0x05: /* offset_extended */ column = unsigned_leb(&at); __attribute__((fallthrough));
        case 0x80: /* offset */ save(&row, common, column, unsigned_leb(&at)); break;
        case 0x11: /* offset_extended_sf */
            column = unsigned_leb(&at);
            save(&row, common, column, signed_leb(&at));
            break;
        case 0x06: /* restore_extended */ column = unsigned_leb(&at); __attribute__((fallthrough));
        case 0xc0: /* restore */
            if (column == FP_COLUMN) row.fp = first.fp;
            if (column == common->return_column) row.return_address = first.return_address;
            break;
        case 0x07: /* undefined */ row.is_root |= unsigned_leb(&at) == common->return_column; break;
        case 0x08: /* same_value */ save(&row, common, unsigned_leb(&at), 0); break;
        case 0x09: /* register */
        case 0x14 ... 0x15: /* val_offset, val_offset_sf */
            save(&row, common, unsigned_leb(&at), 0);
            unsigned_leb(&at);
            break;
        case 0x10: /* expression */
        case 0x16: /* val_expression */
            save(&row, common, unsigned_leb(&at), 0);
            skip_block(&at);
            break;
        case 0x0a: /* remember_state */
            if (depth == MOST_REMEMBERED_ROWS) return (struct row){.kind = RULE_UNKNOWN};
            remembered[depth++] = row;
            break;
        case 0x0b: /* restore_state */ row = depth ? remembered[--depth] : row; break;
        case 0x0d: /* def_cfa_register */ row.kind = based_on(unsigned_leb(&at)); break;
        case 0x0c: /* def_cfa */ row.kind = based_on(unsigned_leb(&at)); __attribute__((fallthrough));
        case 0x0e: /* def_cfa_offset */ row.end = unsigned_leb(&at); break;
        case 0x12: /* def_cfa_sf */
            row.kind = based_on(unsigned_leb(&at));
            __attribute__((fallthrough));
        case 0x13: /* def_cfa_offset_sf */ row.end = signed_leb(&at) * common->data_unit; break;
        case 0x0f: /* def_cfa_expression */
            read_end_expression(&row, at);
            skip_block(&at);
            break;
        case 0x2e: /* GNU_args_size */ unsigned_leb(&at); break;
        default: return (struct row){.kind = RULE_UNKNOWN};
        }
    }
    return row;
}

/* Where nothing better is known, the frame pointer is trusted. */
static const union rule frame_record = {.kind = RULE_FRAME_RECORD};

static union rule rule_of(struct row row) {
    if (row.is_root) return (union rule){.kind = RULE_ROOT};
    union rule rule = {{row.kind, row.end / 8, row.return_address / 8, row.fp / 8}};
    bool fits = (i64)rule.end * 8 == row.end && rule.return_address * 8 == row.return_address &&
                rule.fp * 8 == row.fp;
    bool is_record = row.kind == RULE_FROM_FP && row.end == 16 && row.fp == -16;
    return fits && row.kind != RULE_UNKNOWN && row.return_address && !is_record ? rule : frame_record;
}

union rule read_rule(u64 return_address) {
    u64 call = return_address - 1;
    const struct {
        u32 header, frames, count;
        struct {
            i32 start, description;
        } functions[];
    } *index = unwind_index_at(call);
    if (!index || index->header != INDEX_HEADER) return frame_record;
    u64 base = (u64)index, later = 0;
    for (u64 high = index->count; later < high;) {
        u64 middle = (later + high) / 2;
        if (base + index->functions[middle].start <= call) later = middle + 1;
        else high = middle;
    }
    if (!later) return frame_record;

    u64 offset = call - (base + index->functions[later - 1].start);
    cursor at = (cursor)base + index->functions[later - 1].description, end = at + 4;
    end += fixed(&at, 4);
    cursor common_start = at;
    common_start -= fixed(&at, 4);
    struct common common = read_common(common_start);
    pointer(&at, common.pointer_encoding);
    if (offset >= pointer(&at, common.pointer_encoding)) {
        /* No call led here: `makecontext` makes a coroutine return to the start of a function. */
        bool is_start = later < index->count && base + index->functions[later].start == return_address;
        return is_start ? (union rule){.kind = RULE_ROOT} : frame_record;
    }
    if (common.is_signal_frame) return (union rule){.kind = RULE_SIGNAL};
    if (common.has_augmentation) skip_block(&at);
    struct row first = run(&common, (struct row){.kind = RULE_UNKNOWN}, common.program, common.end, 0);
    return rule_of(run(&common, first, at, end, offset));
}
