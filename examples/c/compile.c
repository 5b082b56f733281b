// Compiles a file of LLVM IR, text or bitcode, to an object file: compile IN OUT
#include <chainsel.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(const char *path) {
    perror(path);
    exit(1);
}

static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) fail(path);
    *size = (size_t)ftell(file);
    rewind(file);
    char *bytes = malloc(*size + 1);
    if (!bytes || fread(bytes, 1, *size, file) != *size) fail(path);
    fclose(file);
    return bytes;
}

static void report(const char *path, const char *what, const chainsel_error *error) {
    fprintf(stderr, "%s:%u: %s: %s\n", path, chainsel_error_line(error), what, chainsel_error_message(error));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s IN OUT\n", argv[0]);
        return 2;
    }
    size_t size;
    char *input = read_file(argv[1], &size);
    chainsel_module *module = NULL;
    chainsel_bytes object = {NULL, 0};
    chainsel_error *error = chainsel_module_parse(input, size, NULL, &module);
    if (!error) error = chainsel_module_emit_object(module, NULL, &object);
    for (size_t index = 0; chainsel_module_warning(module, index); index++) {
        report(argv[1], "warning", chainsel_module_warning(module, index));
    }
    int status = error != NULL;
    if (error) {
        report(argv[1], "error", error);
    } else {
        FILE *file = fopen(argv[2], "wb");
        if (!file || fwrite(object.data, 1, object.size, file) != object.size || fclose(file) != 0) fail(argv[2]);
    }
    chainsel_error_free(error);
    chainsel_bytes_free(object);
    chainsel_module_free(module);
    free(input);
    return status;
}
