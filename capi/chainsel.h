/* chainsel, a compiler back end. docs/c-api.md is the manual. This file is made by capi/header: do not edit it.
 *
 * - A function that can fail returns a chainsel_error, or NULL if all is well. It writes its results through its last
 *   parameters, and only if all is well.
 * - What a function hands out is yours to free, unless it says otherwise. Freeing NULL does nothing.
 * - Any other pointer is NULL, which is an error, or leads to what its type says. No function keeps one.
 * - Strings are UTF-8 and end in a NUL.
 * - One thread at a time may use a module or change options.
 */

#ifndef CHAINSEL_H
#define CHAINSEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The input is malformed, or a function was misused.
#define CHAINSEL_ERROR_INVALID 1

// The input is well-formed, but cannot be compiled for this target.
#define CHAINSEL_ERROR_UNSUPPORTED 2

// The input is past a stated limit.
#define CHAINSEL_ERROR_LIMIT 3

// The operating system refused something.
#define CHAINSEL_ERROR_SYSTEM 4

// A fault in chainsel. Free the objects that the call was given, and use them no further.
#define CHAINSEL_ERROR_INTERNAL 5

// Only this module sees the symbol, as with C's `static`.
#define CHAINSEL_INTERNAL 1

// Another definition may take the symbol's place.
#define CHAINSEL_WEAK 2

// The data is never written.
#define CHAINSEL_CONSTANT 4

#define CHAINSEL_VOLATILE 1

// The address need not be a multiple of the type's size.
#define CHAINSEL_UNALIGNED 2

// The access is atomic, and sequentially consistent.
#define CHAINSEL_ATOMIC 4

// Why something could not be done.
typedef struct chainsel_error chainsel_error;

// Compiles modules into this process, and links them with each other and with it. Threads may share one.
typedef struct chainsel_jit chainsel_jit;

// Functions and data, with at most one function that is being built.
typedef struct chainsel_module chainsel_module;

// The settings of a compilation. Wherever they are taken, NULL stands for the defaults: optimized,
// position-independent code for the module's own target, compiled on the caller's thread.
typedef struct chainsel_options chainsel_options;

// A type of the source language, for debuggers. It belongs to no module, and may be freed once it has been used.
typedef struct chainsel_source_type chainsel_source_type;

// Bytes that belong to the caller. A NUL follows them, and does not count.
typedef struct chainsel_bytes {
  uint8_t *data;
  size_t size;
} chainsel_bytes;

// One of `CHAINSEL_I1` and its kin, or what `chainsel_vector` gives.
typedef uint32_t chainsel_type;

// A function or data of one module.
typedef uint32_t chainsel_symbol;

// What a function takes and gives, in C's convention. Pass C's types that are narrower than `int` as `CHAINSEL_I32`.
typedef struct chainsel_signature {
  const chainsel_type *params;
  size_t param_count;
  const chainsel_type *results;
  size_t result_count;
  bool is_variadic;
} chainsel_signature;

// A value of the function that is being built. Like its blocks and variables, it means nothing to any other.
typedef uint32_t chainsel_value;

typedef uint32_t chainsel_variable;

typedef uint32_t chainsel_block;

typedef struct chainsel_case {
  int64_t value;
  chainsel_block block;
} chainsel_case;

typedef struct chainsel_member {
  const char *name;
  uint64_t offset;
  const struct chainsel_source_type *ty;
} chainsel_member;

// A module that a JIT has loaded.
typedef uint64_t chainsel_unit;

// Cast it to the function's own type.
typedef void (*chainsel_function)(void);

#define CHAINSEL_I1 1

#define CHAINSEL_I8 2

#define CHAINSEL_I16 3

#define CHAINSEL_I32 4

#define CHAINSEL_I64 5

#define CHAINSEL_I128 6

#define CHAINSEL_PTR 7

#define CHAINSEL_F32 8

#define CHAINSEL_F64 9

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *chainsel_version(void);

// What is wrong. The text lasts as long as the error, and is empty for NULL.
const char *chainsel_error_message(const struct chainsel_error *error);

// One of `CHAINSEL_ERROR_*`, or 0 for NULL.
uint32_t chainsel_error_kind(const struct chainsel_error *error);

// The line of the IR text, from 1, or 0 if there is none.
uint32_t chainsel_error_line(const struct chainsel_error *error);

// The column of the IR text, from 1, or 0 if there is none.
uint32_t chainsel_error_column(const struct chainsel_error *error);

void chainsel_error_free(struct chainsel_error *error);

void chainsel_bytes_free(struct chainsel_bytes bytes);

struct chainsel_options *chainsel_options_new(void);

// Sets one of these:
//
//   "level"              "0", "1", "2", "s" or "z"
//   "triple"             "x86_64-unknown-linux-gnu", "bpfel", ...
//   "cpu"                "x86-64-v3", "skylake", ...
//   "features"           "+avx2,-bmi", which adds to those before
//   "relocation-model"   "pic" or "static"
//   "threads"            a number
//   "function-sections", "data-sections", "frame-pointers", "verify"    "true" or "false"
struct chainsel_error *chainsel_options_set(struct chainsel_options *options, const char *name, const char *value);

void chainsel_options_free(struct chainsel_options *options);

// A vector of so many lanes. If there is no such type, its first use says so.
chainsel_type chainsel_vector(chainsel_type lane, uint16_t lanes);

// An empty module, for this machine unless the options name a triple.
struct chainsel_module *chainsel_module_new(void);

// Reads LLVM IR, as text or as bitcode, and verifies it.
struct chainsel_error *chainsel_module_parse(const void *bytes,
                                             size_t size,
                                             const struct chainsel_options *options,
                                             struct chainsel_module **module);

void chainsel_module_free(struct chainsel_module *module);

// The module as LLVM IR text.
struct chainsel_error *chainsel_module_print(struct chainsel_module *module, struct chainsel_bytes *text);

// Compiles to an ELF object file. This leaves the module empty, even if it cannot be compiled.
struct chainsel_error *chainsel_module_emit_object(struct chainsel_module *module,
                                                   const struct chainsel_options *options,
                                                   struct chainsel_bytes *bytes);

// As `chainsel_module_emit_object`, but to text for the target's assembler.
struct chainsel_error *chainsel_module_emit_assembly(struct chainsel_module *module,
                                                     const struct chainsel_options *options,
                                                     struct chainsel_bytes *bytes);

// A warning of the module's last compilation, or NULL past the last one. It belongs to the module.
const struct chainsel_error *chainsel_module_warning(const struct chainsel_module *module, size_t index);

// The function or data of this name.
struct chainsel_error *chainsel_lookup(struct chainsel_module *module, const char *name, chainsel_symbol *symbol);

// Declares a function, which may then be called and defined. `flags` is 0, `CHAINSEL_INTERNAL` or `CHAINSEL_WEAK`.
struct chainsel_error *chainsel_declare_function(struct chainsel_module *module,
                                                 const char *name,
                                                 const struct chainsel_signature *signature,
                                                 uint32_t flags,
                                                 chainsel_symbol *symbol);

// Declares data that is defined elsewhere.
struct chainsel_error *chainsel_declare_data(struct chainsel_module *module, const char *name, chainsel_symbol *symbol);

// Defines data, which is all zeros if `bytes` is NULL. `flags` may also have `CHAINSEL_CONSTANT`.
struct chainsel_error *chainsel_define_data(struct chainsel_module *module,
                                            const char *name,
                                            const void *bytes,
                                            size_t size,
                                            uint64_t align,
                                            uint32_t flags,
                                            chainsel_symbol *symbol);

// Starts the body of a declared function, in its entry block.
struct chainsel_error *chainsel_begin(struct chainsel_module *module, chainsel_symbol function);

// Checks the function, and adds it to the module. The error tells of the first misuse since `chainsel_begin`, and the
// function is then still only declared.
struct chainsel_error *chainsel_finish(struct chainsel_module *module);

// The function's parameter with this index.
chainsel_value chainsel_param(struct chainsel_module *module, size_t index);

// An integer or an address, which must fit the type as a signed or an unsigned number.
chainsel_value chainsel_int(struct chainsel_module *module, chainsel_type ty, int64_t value);

// A floating-point number, rounded to the type.
chainsel_value chainsel_float(struct chainsel_module *module, chainsel_type ty, double value);

// The address of a function or of data.
chainsel_value chainsel_address(struct chainsel_module *module, chainsel_symbol symbol);

// A lane of a vector.
chainsel_value chainsel_extract(struct chainsel_module *module, chainsel_value vector, chainsel_value lane);

// A vector of the lanes with these numbers, counted through `a` and then `b`.
chainsel_value chainsel_shuffle(struct chainsel_module *module,
                                chainsel_value a,
                                chainsel_value b,
                                const uint16_t *lanes,
                                size_t count);

// A variable that can be set any number of times, in any block. It is zero until then.
chainsel_variable chainsel_new_variable(struct chainsel_module *module, chainsel_type ty);

void chainsel_set(struct chainsel_module *module, chainsel_variable variable, chainsel_value value);

chainsel_value chainsel_get(struct chainsel_module *module, chainsel_variable variable);

// The address of some bytes in the function's frame.
chainsel_value chainsel_slot(struct chainsel_module *module, uint64_t size, uint64_t align);

// A pointer plus a number of bytes, which is a `CHAINSEL_I64`.
chainsel_value chainsel_offset(struct chainsel_module *module, chainsel_value pointer, chainsel_value bytes);

// `flags` is 0, or any of `CHAINSEL_VOLATILE`, `CHAINSEL_UNALIGNED` and `CHAINSEL_ATOMIC`.
chainsel_value chainsel_load(struct chainsel_module *module, chainsel_type ty, chainsel_value address, uint32_t flags);

// `flags` is as for `chainsel_load`.
void chainsel_store(struct chainsel_module *module, chainsel_value address, chainsel_value value, uint32_t flags);

// Stores `desired` if memory holds `expected`, in one sequentially consistent step, and gives what it held.
chainsel_value chainsel_compare_exchange(struct chainsel_module *module,
                                         chainsel_value address,
                                         chainsel_value expected,
                                         chainsel_value desired);

// Copies bytes, which may overlap.
void chainsel_memmove(struct chainsel_module *module, chainsel_value to, chainsel_value from, chainsel_value length);

void chainsel_memset(struct chainsel_module *module, chainsel_value to, chainsel_value byte, chainsel_value length);

// Calls a declared function, and gives its first result. If `results` is not NULL, it gets all of them.
chainsel_value chainsel_call(struct chainsel_module *module,
                             chainsel_symbol function,
                             const chainsel_value *args,
                             size_t count,
                             chainsel_value *results);

// As `chainsel_call`, for the function at an address.
chainsel_value chainsel_call_indirect(struct chainsel_module *module,
                                      chainsel_value address,
                                      const struct chainsel_signature *signature,
                                      const chainsel_value *args,
                                      size_t count,
                                      chainsel_value *results);

// Calls an intrinsic by LLVM's name, such as "llvm.sin.f64". `result` is 0 if it gives nothing.
chainsel_value chainsel_call_intrinsic(struct chainsel_module *module,
                                       const char *name,
                                       chainsel_type result,
                                       const chainsel_value *args,
                                       size_t count);

// A new block, which is empty.
chainsel_block chainsel_new_block(struct chainsel_module *module);

// Makes instructions go to the end of this block.
void chainsel_switch_to(struct chainsel_module *module, chainsel_block block);

// This and the next five end the current block.
void chainsel_jump(struct chainsel_module *module, chainsel_block to);

void chainsel_branch(struct chainsel_module *module,
                     chainsel_value condition,
                     chainsel_block then,
                     chainsel_block otherwise);

void chainsel_switch(struct chainsel_module *module,
                     chainsel_value key,
                     const struct chainsel_case *cases,
                     size_t count,
                     chainsel_block otherwise);

void chainsel_return(struct chainsel_module *module, const chainsel_value *results, size_t count);

void chainsel_trap(struct chainsel_module *module);

void chainsel_unreachable(struct chainsel_module *module);

// An operation on one value, which gives the same type:
//
//   ctpop ctlz cttz bswap bitreverse abs fneg fabs sqrt floor ceil round_to_zero round_even round_away rint
//   opaque
chainsel_value chainsel_unary(struct chainsel_module *module, const char *operation, chainsel_value a);

// An operation on two values of one type, which gives that type. Integers wrap, and have no sign of their own.
//
//   add sub mul umul_high smul_high udiv sdiv urem srem and or xor shl lshr ashr rotl rotr smin smax umin umax
//   uadd_sat sadd_sat usub_sat ssub_sat ushl_sat sshl_sat fadd fsub fmul fdiv frem copysign minnum maxnum
//   minimum maximum
chainsel_value chainsel_binary(struct chainsel_module *module,
                               const char *operation,
                               chainsel_value a,
                               chainsel_value b);

// A test of two values of one type, which gives `CHAINSEL_I1` lanes:
//
//   eq ne ult ule ugt uge slt sle sgt sge uadd_overflows sadd_overflows usub_overflows ssub_overflows
//   umul_overflows smul_overflows feq fne flt fle fgt fge unordered ordered fone fueq fult fule fugt fuge
chainsel_value chainsel_compare(struct chainsel_module *module,
                                const char *operation,
                                chainsel_value a,
                                chainsel_value b);

// An operation on three values: "select" of a condition and two choices, "insert" of a vector, a lane's number
// and a scalar, or one on three of a type:
//
//   fshl fshr fma fmuladd select insert
chainsel_value chainsel_ternary(struct chainsel_module *module,
                                const char *operation,
                                chainsel_value a,
                                chainsel_value b,
                                chainsel_value c);

// A conversion to another type:
//
//   trunc zext sext fptrunc fpext fptosi fptoui fptosi_sat fptoui_sat sitofp uitofp bitcast ptrtoint inttoptr
//   addrspacecast splat
chainsel_value chainsel_convert(struct chainsel_module *module,
                                const char *operation,
                                chainsel_type to,
                                chainsel_value a);

// A type of `size` bytes. `kind` is "signed", "unsigned", "float", "boolean" or "character"; or "declared", for the
// structure of this name, which a debugger looks up.
struct chainsel_error *chainsel_source_type_new(const char *kind,
                                                const char *name,
                                                uint64_t size,
                                                struct chainsel_source_type **ty);

// A pointer to a type, or to nothing in particular for NULL.
struct chainsel_error *chainsel_source_type_pointer(const struct chainsel_source_type *to,
                                                    struct chainsel_source_type **ty);

struct chainsel_error *chainsel_source_type_array(const struct chainsel_source_type *element,
                                                  uint64_t count,
                                                  struct chainsel_source_type **ty);

struct chainsel_error *chainsel_source_type_structure(const char *name,
                                                      uint64_t size,
                                                      const struct chainsel_member *members,
                                                      size_t count,
                                                      struct chainsel_source_type **ty);

void chainsel_source_type_free(struct chainsel_source_type *ty);

// Says where the instructions from now on come from. Lines and columns count from 1, and 0 is unknown.
void chainsel_position(struct chainsel_module *module, const char *file, uint32_t line, uint16_t column);

// Opens a block of the source at the current position. The locals that are named in it show only there.
void chainsel_enter_scope(struct chainsel_module *module);

void chainsel_leave_scope(struct chainsel_module *module);

// Tells debuggers that a local of the source lives at an address. `param` is its index among the source function's
// parameters, or -1.
void chainsel_name_memory(struct chainsel_module *module,
                          chainsel_value address,
                          const char *name,
                          const struct chainsel_source_type *ty,
                          int32_t param);

// As `chainsel_name_memory`, for a local that has this value and never changes.
void chainsel_name_value(struct chainsel_module *module,
                         chainsel_value value,
                         const char *name,
                         const struct chainsel_source_type *ty,
                         int32_t param);

// As `chainsel_name_memory`, for a local that has what the variable is set to from now on.
void chainsel_name_variable(struct chainsel_module *module,
                            chainsel_variable variable,
                            const char *name,
                            const struct chainsel_source_type *ty,
                            int32_t param);

// Unless the options name a CPU, it compiles for the one that it runs on.
struct chainsel_error *chainsel_jit_new(const struct chainsel_options *options, struct chainsel_jit **jit);

// Removes every unit, as `chainsel_jit_remove` does.
void chainsel_jit_free(struct chainsel_jit *jit);

// Gives a name to a function or variable of the host, for the modules that are added later. A name is sought among the
// JIT's own definitions, then among these, then in the process's libraries.
struct chainsel_error *chainsel_jit_define_symbol(const struct chainsel_jit *jit,
                                                  const char *name,
                                                  const void *address);

// Compiles and links a module, and runs its constructors. This leaves the module empty. `unit` may be NULL.
struct chainsel_error *chainsel_jit_add(const struct chainsel_jit *jit,
                                        struct chainsel_module *module,
                                        chainsel_unit *unit);

// As `chainsel_jit_add`, but the module's functions replace those that have their names, and must have their
// signatures. Pointers to the old functions lead to the new code.
struct chainsel_error *chainsel_jit_redefine(const struct chainsel_jit *jit,
                                             struct chainsel_module *module,
                                             chainsel_unit *unit);

// Runs a unit's destructors and frees it. No thread may be in its code, and nothing may use its data again.
struct chainsel_error *chainsel_jit_remove(const struct chainsel_jit *jit, chainsel_unit unit);

// The address of data or of a function that a module exports.
struct chainsel_error *chainsel_jit_address(const struct chainsel_jit *jit, const char *name, void **address);

// As `chainsel_jit_address`, with a type that C can cast to a function's.
struct chainsel_error *chainsel_jit_function(const struct chainsel_jit *jit,
                                             const char *name,
                                             chainsel_function *function);

// Shows the modules that are added from now on to gdb or LLDB, with their lines and variables.
struct chainsel_error *chainsel_jit_show_to_debugger(const struct chainsel_jit *jit);

// Writes the modules that are added from now on to `jit-PID.dump` in a folder, for `perf inject --jit`.
struct chainsel_error *chainsel_jit_write_jitdump(const struct chainsel_jit *jit, const char *folder);

#ifdef __cplusplus
} // extern "C"
#endif // __cplusplus

#endif /* CHAINSEL_H */
