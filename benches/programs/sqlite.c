/* SQLite as one module, with a workload that fills, indexes, joins and sorts. */
#define SQLITE_THREADSAFE 0
#define SQLITE_TEMP_STORE 3
#define SQLITE_OMIT_LOAD_EXTENSION
#include "libsqlite3-sys/sqlite3/sqlite3.c"

static int print_row(void *unused, int count, char **values, char **names) {
    for (int column = 0; column < count; column++) puts(values[column]);
    return 0;
}

int main(void) {
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    return sqlite3_exec(database,
        "CREATE TABLE sale(id INTEGER PRIMARY KEY, shop INTEGER, item TEXT, price REAL);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)"
        "  INSERT INTO sale SELECT i, i * 7919 % 1000, printf('item %x', i * 2654435761 % 50021), i % 977 / 8.0 FROM n;"
        "CREATE INDEX by_item ON sale(item, shop);"
        "SELECT count(*), sum(a.price - b.price) FROM sale a JOIN sale b ON a.item = b.item WHERE a.shop < b.shop;"
        "UPDATE sale SET price = price * 2 WHERE item LIKE '%a_c%';"
        "SELECT shop, sum(price) FROM sale GROUP BY shop ORDER BY 2 DESC, 1 LIMIT 3;",
        print_row, 0, 0);
}
