// What the examples leave out of the C API: its other functions, and misuse. `capi/test` runs this.
#include <assert.h>
#include <chainsel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(chainsel_error *error, const char *text, int line) {
    const char *message = chainsel_error_message(error);
    if (text ? !error || !strstr(message, text) || strstr(message, ".rs") : error != NULL) {
        fprintf(stderr, "line %d: expected `%s`, got `%s`\n", line, text ? text : "", message);
        exit(1);
    }
    chainsel_error_free(error);
}
#define OK(call) expect(call, NULL, __LINE__)
#define FAILS(call, text) expect(call, text, __LINE__)

static const chainsel_type INTS[] = {CHAINSEL_I32, CHAINSEL_I32};
static const chainsel_signature UNARY = {INTS, 1, INTS, 1, false};

static chainsel_module *parse(const char *text) {
    chainsel_module *module;
    OK(chainsel_module_parse(text, strlen(text), NULL, &module));
    return module;
}

static void bad_input(void) {
    const char *text = "define i32 @f() {\n  ret i32 %x\n}";
    chainsel_module *module = NULL;
    chainsel_error *error = chainsel_module_parse(text, strlen(text), NULL, &module);
    assert(!module && chainsel_error_kind(error) == CHAINSEL_ERROR_INVALID);
    assert(chainsel_error_line(error) == 2 && chainsel_error_column(error) == 11);
    FAILS(error, "never defined");
    FAILS(chainsel_module_parse("BC\xc0\xde", 4, NULL, &module), "");
    FAILS(chainsel_module_parse(NULL, 1, NULL, &module), "`bytes` is null");
    FAILS(chainsel_module_parse("", 0, NULL, NULL), "`module` is null");
    FAILS(chainsel_finish(NULL), "`module` is null");
    chainsel_trap(NULL);
    chainsel_module_free(NULL);
}

static void options(void) {
    chainsel_options *options = chainsel_options_new();
    FAILS(chainsel_options_set(options, "speed", "1"), "no option `speed`");
    FAILS(chainsel_options_set(options, "level", "9"), "cannot be `9`");
    FAILS(chainsel_options_set(options, "cpu", "\xff"), "not UTF-8");
    OK(chainsel_options_set(options, "triple", "bpfel"));
    chainsel_module *module = parse("define i64 @f() {\n ret i64 5\n}");
    chainsel_bytes text;
    OK(chainsel_module_emit_assembly(module, options, &text));
    assert(strlen((char *)text.data) == text.size && strstr((char *)text.data, "0 = 5"));
    chainsel_bytes_free(text);
    chainsel_module_free(module);
    chainsel_options_free(options);
}

static void misuse(void) {
    chainsel_module *m = chainsel_module_new();
    chainsel_symbol f;
    chainsel_bytes bytes;
    FAILS(chainsel_declare_function(m, "f", &UNARY, CHAINSEL_CONSTANT, &f), "flags");
    OK(chainsel_declare_function(m, "f", &UNARY, 0, &f));
    FAILS(chainsel_begin(m, f + 100), "");
    chainsel_trap(m);
    FAILS(chainsel_begin(m, f), "no function has been begun");

    OK(chainsel_begin(m, f));
    FAILS(chainsel_begin(m, f), "not finished");
    FAILS(chainsel_module_emit_object(m, NULL, &bytes), "not finished");
    chainsel_value stale = chainsel_param(m, 0);
    chainsel_binary(m, "plus", stale, stale);
    FAILS(chainsel_module_print(m, &bytes), "not finished");
    FAILS(chainsel_finish(m), "no operation `plus`");
    OK(chainsel_begin(m, f));
    chainsel_return(m, &stale, 1);
    FAILS(chainsel_finish(m), "no value of this function");
    OK(chainsel_begin(m, f));
    chainsel_int(m, 77, 0);
    FAILS(chainsel_finish(m), "77 is no type");
    // A module may be freed in the middle of a function.
    OK(chainsel_begin(m, f));
    chainsel_module_free(m);
}

static int32_t host_bias = 1000;

// f(x) = x == 0 ? bias : twice(table[x]) + a lane of <x, x, x, x>, by way of a slot.
static void build(chainsel_module *m) {
    const int32_t numbers[] = {10, 20, 30};
    chainsel_symbol f, twice, table, bias;
    OK(chainsel_lookup(m, "twice", &twice));
    OK(chainsel_declare_function(m, "f", &UNARY, 0, &f));
    OK(chainsel_begin(m, f));
    OK(chainsel_define_data(m, "table", numbers, sizeof numbers, 4, CHAINSEL_INTERNAL | CHAINSEL_CONSTANT, &table));
    OK(chainsel_declare_data(m, "bias", &bias));
    chainsel_value x = chainsel_param(m, 0);
    chainsel_case zero = {0, chainsel_new_block(m)};
    chainsel_block other = chainsel_new_block(m);
    chainsel_switch(m, x, &zero, 1, other);

    chainsel_switch_to(m, zero.block);
    chainsel_value result = chainsel_load(m, CHAINSEL_I32, chainsel_address(m, bias), CHAINSEL_ATOMIC);
    chainsel_return(m, &result, 1);

    chainsel_switch_to(m, other);
    chainsel_value four = chainsel_int(m, CHAINSEL_I64, 4), slot = chainsel_slot(m, 4, 4);
    chainsel_value offset = chainsel_binary(m, "mul", chainsel_convert(m, "zext", CHAINSEL_I64, x), four);
    chainsel_memmove(m, slot, chainsel_offset(m, chainsel_address(m, table), offset), four);
    chainsel_value entry = chainsel_load(m, CHAINSEL_I32, slot, 0), doubled;
    chainsel_call_indirect(m, chainsel_address(m, twice), &UNARY, &entry, 1, &doubled);
    chainsel_value lanes = chainsel_convert(m, "splat", chainsel_vector(CHAINSEL_I32, 4), x);
    result = chainsel_binary(m, "add", doubled, chainsel_extract(m, lanes, chainsel_int(m, CHAINSEL_I64, 2)));
    chainsel_return(m, &result, 1);
    OK(chainsel_finish(m));
}

static void jit(void) {
    chainsel_jit *jit;
    chainsel_unit first, second;
    chainsel_function function;
    chainsel_bytes text;
    OK(chainsel_jit_new(NULL, &jit));
    OK(chainsel_jit_define_symbol(jit, "bias", &host_bias));
    chainsel_module *module = parse("define i32 @twice(i32 %x) {\n %y = shl i32 %x, 1\n ret i32 %y\n}");
    build(module);
    OK(chainsel_module_print(module, &text));
    assert(strstr((char *)text.data, "load atomic i32"));
    chainsel_bytes_free(text);
    OK(chainsel_jit_add(jit, module, &first));
    chainsel_module_free(module);
    FAILS(chainsel_jit_function(jit, "table", &function), "no module exports `table`");
    OK(chainsel_jit_function(jit, "f", &function));
    int32_t (*f)(int32_t) = (int32_t (*)(int32_t))function;
    assert(f(0) == 1000 && f(2) == 62);

    module = parse("define i32 @f(i32 %x) {\n ret i32 -1\n}");
    OK(chainsel_jit_redefine(jit, module, &second));
    chainsel_module_free(module);
    OK(chainsel_jit_remove(jit, first));
    FAILS(chainsel_jit_remove(jit, first), "no unit");
    assert(f(0) == -1);
    chainsel_jit_free(jit);
}

int main(void) {
    assert(strchr(chainsel_version(), '.'));
    bad_input();
    options();
    misuse();
    jit();
    return 0;
}
