// Builds a function, compiles it into this process and calls it. It stands for this source, in which gdb can stop:
//
//     1  power(base, count):
//     2      result = 1
//     3      while count != 0: result *= base; count -= 1
//     4      return result
#include <chainsel.h>
#include <stdio.h>
#include <stdlib.h>

static void check(chainsel_error *error) {
    if (error) {
        fprintf(stderr, "error: %s\n", chainsel_error_message(error));
        chainsel_error_free(error);
        exit(1);
    }
}

static void build_power(chainsel_module *m) {
    chainsel_type words[] = {CHAINSEL_I64, CHAINSEL_I64};
    chainsel_signature signature = {.params = words, .param_count = 2, .results = words, .result_count = 1};
    chainsel_symbol power;
    chainsel_source_type *integer;
    check(chainsel_declare_function(m, "power", &signature, 0, &power));
    check(chainsel_source_type_new("signed", "integer", 8, &integer));
    check(chainsel_begin(m, power));

    chainsel_block test = chainsel_new_block(m), body = chainsel_new_block(m), done = chainsel_new_block(m);
    chainsel_variable count = chainsel_new_variable(m, CHAINSEL_I64), result = chainsel_new_variable(m, CHAINSEL_I64);
    chainsel_value base = chainsel_param(m, 0);
    chainsel_value zero = chainsel_int(m, CHAINSEL_I64, 0), one = chainsel_int(m, CHAINSEL_I64, 1);
    chainsel_position(m, "power.calc", 1, 0);
    chainsel_name_value(m, base, "base", integer, 0);
    chainsel_name_variable(m, count, "count", integer, 1);
    chainsel_set(m, count, chainsel_param(m, 1));

    chainsel_position(m, "power.calc", 2, 0);
    chainsel_name_variable(m, result, "result", integer, -1);
    chainsel_set(m, result, one);
    chainsel_jump(m, test);

    chainsel_position(m, "power.calc", 3, 0);
    chainsel_switch_to(m, test);
    chainsel_branch(m, chainsel_compare(m, "ne", chainsel_get(m, count), zero), body, done);
    chainsel_switch_to(m, body);
    chainsel_set(m, result, chainsel_binary(m, "mul", chainsel_get(m, result), base));
    chainsel_set(m, count, chainsel_binary(m, "sub", chainsel_get(m, count), one));
    chainsel_jump(m, test);

    chainsel_position(m, "power.calc", 4, 0);
    chainsel_switch_to(m, done);
    chainsel_value answer = chainsel_get(m, result);
    chainsel_return(m, &answer, 1);

    // Any misuse since `chainsel_begin` is reported here.
    check(chainsel_finish(m));
    chainsel_source_type_free(integer);
}

int main(void) {
    chainsel_module *module = chainsel_module_new();
    build_power(module);

    chainsel_jit *jit;
    chainsel_function function;
    check(chainsel_jit_new(NULL, &jit));
    check(chainsel_jit_show_to_debugger(jit));
    check(chainsel_jit_add(jit, module, NULL));
    check(chainsel_jit_function(jit, "power", &function));
    int64_t (*power)(int64_t, int64_t) = (int64_t (*)(int64_t, int64_t))function;
    printf("3 to the power of 5 is %lld\n", (long long)power(3, 5));

    chainsel_jit_free(jit);
    chainsel_module_free(module);
    return 0;
}
