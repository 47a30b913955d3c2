#include "test.h"

#include "sinks/clickhouse/sink.h"

static bool is_taken(ClickHouse *ch, const char *day, size_t number)
{
    Schema *unknown;
    return catalog_find(ch, str_of(arena_format(scratch, "`logs`.`%s_%zu`", day, number)), &unknown, &(bool){0});
}

TEST(tables_that_are_no_longer_written_to_make_room_for_new_ones)
{
    ClickHouse ch = {0};
    catalog_open(&ch);
    for (size_t number = 0; number < MAX_TABLES; number++)
        assert_true(is_taken(&ch, "monday", number));
    ch.catalog.swept_ms -= SWEEP_MS;
    assert_true(is_taken(&ch, "monday", 0));
    assert_false(is_taken(&ch, "tuesday", 0));

    ch.catalog.swept_ms -= SWEEP_MS;
    for (size_t number = 1; number < MAX_TABLES; number++)
        assert_true(is_taken(&ch, "tuesday", number));
    assert_false(is_taken(&ch, "tuesday", 0));
    catalog_close(&ch);
}
