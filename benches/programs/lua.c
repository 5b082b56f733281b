/* Lua as one module, with a workload of calls, tables, strings and garbage. */
#define LUA_CORE
#define LUA_LIB
#define l_randomizePivot() 0
#ifdef __wasi__
/* The workload raises no error. */
#define LUAI_THROW(state, jump) abort()
#define LUAI_TRY(state, jump, body) { body }
#define luai_jmpbuf int
#endif
#include "lua-src/lua-5.4.9/lapi.c"
#include "lua-src/lua-5.4.9/lauxlib.c"
#include "lua-src/lua-5.4.9/lbaselib.c"
#include "lua-src/lua-5.4.9/lcode.c"
#include "lua-src/lua-5.4.9/lcorolib.c"
#include "lua-src/lua-5.4.9/lctype.c"
#include "lua-src/lua-5.4.9/ldblib.c"
#include "lua-src/lua-5.4.9/ldebug.c"
#include "lua-src/lua-5.4.9/ldo.c"
#include "lua-src/lua-5.4.9/ldump.c"
#include "lua-src/lua-5.4.9/lfunc.c"
#include "lua-src/lua-5.4.9/lgc.c"
#include "lua-src/lua-5.4.9/llex.c"
#include "lua-src/lua-5.4.9/lmathlib.c"
#include "lua-src/lua-5.4.9/lmem.c"
#include "lua-src/lua-5.4.9/lobject.c"
#include "lua-src/lua-5.4.9/lopcodes.c"
#include "lua-src/lua-5.4.9/lparser.c"
#include "lua-src/lua-5.4.9/lstate.c"
#include "lua-src/lua-5.4.9/lstring.c"
#include "lua-src/lua-5.4.9/lstrlib.c"
#include "lua-src/lua-5.4.9/ltable.c"
#include "lua-src/lua-5.4.9/ltablib.c"
#include "lua-src/lua-5.4.9/ltm.c"
#include "lua-src/lua-5.4.9/lundump.c"
#include "lua-src/lua-5.4.9/lutf8lib.c"
#include "lua-src/lua-5.4.9/lvm.c"
#include "lua-src/lua-5.4.9/lzio.c"

int main(void) {
    lua_State *state = luaL_newstate();
    luaL_requiref(state, LUA_GNAME, luaopen_base, 1);
    luaL_requiref(state, LUA_STRLIBNAME, luaopen_string, 1);
    luaL_requiref(state, LUA_TABLIBNAME, luaopen_table, 1);
    return luaL_dostring(state,
        "local function paths(a, b) if a == 0 or b == 0 then return 1 end return paths(a - 1, b) + paths(a, b - 1) end\n"
        "local numbers, words, area = {}, {}, 0.0\n"
        "for i = 1, 300000 do numbers[i] = i * 7919 % 100003 end\n"
        "table.sort(numbers, function(a, b) return a > b end)\n"
        "for i = 1, 300000 do local w = ('%x'):format(numbers[i]):gsub('a', 'bb'); words[w] = { (words[w] or {0})[1] + 1 } end\n"
        "for i = 1, 10000000 do local x = i / 10000000; area = area + x * x * (1 - x) end\n"
        "print(paths(12, 13), numbers[1000], words['1f'][1], area)");
}
