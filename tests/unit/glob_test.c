#include "sources/glob.h"
#include "test.h"

TEST(a_star_in_a_filter_crosses_slashes_and_two_may_stand_for_no_folder)
{
    assert_true(glob_matches("*.gz", "/var/log/a.gz"));
    assert_true(glob_matches("/var/**/a.log", "/var/a.log"));
    assert_true(glob_matches("/var/**/x/**/[ab].lo?", "/var/1/2/x/b.log"));
    assert_false(glob_matches("/var/**/a.log", "/var/xa.log"));
    assert_false(glob_matches("[!a]*", "abc"));
}
