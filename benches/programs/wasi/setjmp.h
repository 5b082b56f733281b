/* WASI has no setjmp. Lua includes this header even when, as in lua.c, it is told to use none. */
