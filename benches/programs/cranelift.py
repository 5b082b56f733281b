"""Compiles a WebAssembly program with Wasmtime's Cranelift, on one thread, and runs it.

Usage: cranelift.py PROGRAM.wasm OUTPUT. What the program prints goes to OUTPUT. This script prints the processor
seconds that compiling and running took, which leave out the start of Python and Wasmtime.
"""

import sys
from pathlib import Path
from time import process_time

from wasmtime import Config, Engine, Linker, Module, Store, WasiConfig


def run(engine: Engine, module: Module, output: str) -> float:
    linker, store, wasi = Linker(engine), Store(engine), WasiConfig()
    linker.define_wasi()
    wasi.stdout_file = output
    store.set_wasi(wasi)
    start_function = linker.instantiate(store, module).exports(store)["_start"]
    start = process_time()
    start_function(store)
    return process_time() - start


def main(program: Path, output: str) -> None:
    config = Config()
    config.parallel_compilation = False
    config.cranelift_opt_level = "speed"
    engine, contents = Engine(config), program.read_bytes()
    start = process_time()
    module = Module(engine, contents)
    compiling = process_time() - start
    print(compiling, run(engine, module, output))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
